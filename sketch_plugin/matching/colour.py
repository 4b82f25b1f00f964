"""A picture's colours, wherever in it they lie."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.photos import decode_photo
from sketch_plugin.pictures import to_signed

_LEVELS = 5
BINS = _LEVELS**3
_THUMBNAIL_PX = 16


def colour_histogram(pictures: Tensor) -> Tensor:
    """[N, 125] of unit length, so that a dot product is the overlap of two histograms."""
    pixels = F.adaptive_avg_pool2d(pictures.clamp(-1, 1).expand(-1, 3, -1, -1), _THUMBNAIL_PX)
    levels = torch.linspace(-1, 1, _LEVELS, device=pictures.device)
    shares = (1 - (pixels.flatten(2)[..., None] - levels).abs() * (_LEVELS - 1) / 2).clamp(min=0)
    counts = torch.einsum("npr,npg,npb->nrgb", *shares.unbind(1))
    return F.normalize(counts.flatten(1).sqrt())


def reference_colours(path: Path) -> Tensor:
    """[1, 125] for a picture file."""
    pixels = decode_photo(path.read_bytes, path, (3, 4 * _THUMBNAIL_PX, 4 * _THUMBNAIL_PX))
    return colour_histogram(to_signed(torch.from_numpy(np.array(pixels)))[None])
