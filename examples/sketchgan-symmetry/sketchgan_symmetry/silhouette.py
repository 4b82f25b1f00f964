"""An extractor for bright things on black, such as the bundled model's clothes."""

import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors import Extractor


class Silhouette(Extractor):
    """Draws the rim of the subject, and nothing inside it."""

    drawn_width_px = 1.0

    def draw(self, photos: Tensor) -> Tensor:
        # A soft threshold, because the paper's method sends gradients through the drawing.
        subject = (20 * (photos.float().mean(1, keepdim=True) + 0.7)).sigmoid()
        rim = F.max_pool2d(subject, 3, stride=1, padding=1) - subject
        return 1 - 2 * rim
