"""Tensors as picture files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from sketch_plugin.files import atomic_writer


def to_signed(pixels: Tensor) -> Tensor:
    """uint8 to the networks' [-1, 1]."""
    return pixels / 127.5 - 1


def save_png(pixels: NDArray[np.uint8], path: Path) -> None:
    with atomic_writer(path) as file:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)


def tile(rows: Sequence[Tensor]) -> NDArray[np.uint8]:
    """Rows of [N, C, S, S] in [-1, 1] as one RGB picture. Short rows are filled with white."""
    size = rows[0].shape[-1]
    sheet = torch.ones(len(rows), size, max(len(row) for row in rows), size, 3)
    for line, row in zip(sheet, rows, strict=True):
        colours = row[:, :3] if row.shape[1] >= 3 else row[:, :1]
        line[:, : len(row)] = colours.permute(2, 0, 3, 1).cpu()
    pixels = (sheet * 127.5 + 128).clamp(0, 255).to(torch.uint8)
    return pixels.view(len(rows) * size, -1, 3).numpy()
