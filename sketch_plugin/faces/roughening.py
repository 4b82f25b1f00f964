"""Training batches in which an extractor's sketches look more like people's drawings.

All of it runs on the device and never waits for it, so that it can be part of a CUDA graph.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.faces.layout import Layout
from sketch_plugin.faces.pairs import SPECK, Pairs, sketches_of
from sketch_plugin.pictures import to_signed

# Lengths and standard deviations, as shares of the frame.
_LONGEST_DROPPED = 0.3
_SHIFT, _RESHAPE, _WOBBLE = 0.008, 0.008, 0.008
_WIDEN, _LENGTHEN, _TURN = 0.04, 0.02, 0.025
_COMPONENT_LEFT_OUT = 0.05


class Batch(NamedTuple):
    rows: Tensor
    photos: Tensor
    complete: Tensor
    """The sketches in an unsteady hand."""
    rough: Tensor
    """The same, with strokes missing and strays added."""


def _uniform(like: Tensor) -> Tensor:
    return torch.rand(len(like), 1, 1, 1, device=like.device)


def _normal(like: Tensor) -> Tensor:
    return torch.randn(len(like), 1, 1, 1, device=like.device)


def _smooth_noise(like: Tensor, channels: int, cells: int) -> Tensor:
    noise = torch.randn(len(like), channels, cells, cells, device=like.device)
    return F.interpolate(noise, like.shape[-1], mode="bilinear", align_corners=True)


def _reshaping(like: Tensor, mirror: bool) -> Tensor:
    """Sampling positions [N, 2, S, S] in [-1, 1] that make a slightly different face."""
    size = like.shape[-1]
    x = (torch.arange(size, device=like.device) * 2 + 1) / size - 1
    y, turn = x[:, None], _TURN * _normal(like)
    x = torch.where(_uniform(like) < 0.5 * mirror, -x, x)
    across = x * (1 + _WIDEN * _normal(like)) + turn * y + 2 * _SHIFT * _normal(like)
    down = y * (1 + _LENGTHEN * _normal(like)) - turn * x + 2 * _SHIFT * _normal(like)
    return torch.cat([across, down], 1) + 2 * _RESHAPE * _smooth_noise(like, 2, 4)


def _resampled(pictures: Tensor, positions: Tensor) -> Tensor:
    grid = positions.permute(0, 2, 3, 1)
    mode = "bilinear" if pictures.is_mps else "bicubic"  # Apple's backend may lack the sharper one.
    return F.grid_sample(pictures, grid, mode, "reflection", align_corners=False)


def random_batch(pairs: Pairs, layout: Layout, count: int, mirror: bool, roughen: bool) -> Batch:
    rows = torch.randint(len(pairs), [count], device=pairs.photos.device)
    photos, strokes = to_signed(pairs.photos[rows]), pairs.strokes[rows]
    roughness, positions = _uniform(photos) * roughen, _reshaping(photos, mirror)
    shortest = SPECK + _LONGEST_DROPPED * roughness * _uniform(photos)
    both = torch.cat([sketches_of(strokes), sketches_of(strokes, shortest)], 1)
    unsteady = positions + 2 * _WOBBLE * roughness * _smooth_noise(photos, 2, 9)
    # People press harder than an extractor does on a weak edge.
    ink = ((1 - _resampled(both, unsteady)) / 2 * (1 + roughness * _uniform(photos))).clamp(0, 1)
    complete, kept = ink.chunk(2, 1)
    gaps, strays = _smooth_noise(photos, 2, 12).chunk(2, 1)
    kept = kept * (gaps < 2.5 - 2.2 * roughness)
    kept = torch.maximum(kept, complete.roll(1, 0).mT * (strays > 3 - 2 * _uniform(photos)))
    whole = kept.clone()
    for window in layout.windows:
        drawn = _uniform(photos) > _COMPONENT_LEFT_OUT * 2 * roughness
        window.of(kept).copy_(window.of(whole) * drawn)
    photos = _resampled(photos, positions).clamp(-1, 1)
    photos = photos.contiguous(memory_format=torch.channels_last)
    return Batch(rows, photos, 1 - 2 * complete, 1 - 2 * (kept if roughen else complete))
