"""Imitates the host's data set, for a flat folder of RGB PNGs."""

from pathlib import Path

import numpy as np
from PIL import Image


class ImageFolderDataset:
    def __init__(self, path, use_labels):
        self.files = sorted(Path(path).glob("*.png"))
        self.image_shape = list(self[0][0].shape)

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return np.array(Image.open(self.files[index])).transpose(2, 0, 1), np.zeros(0, np.float32)
