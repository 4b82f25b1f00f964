"""Which way a line drawing's strokes run, and what they enclose.

Ink is [N, 1, S, S] from 0 on paper to 1.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes

_INK_PX = 64
_ORIENTATIONS, _CELLS = 6, 10
_STRAY_INK, _BOX_MARGIN = 0.01, 1.15


def ink_of(sketches: Tensor, size: int = _INK_PX) -> Tensor:
    """From [N, 1, S, S] with ink at -1 and paper at 1."""
    return F.interpolate((1 - sketches) / 2, size, mode="bilinear", antialias=True)


def stroke_directions(ink: Tensor) -> Tensor:
    """[N, 600] of unit length: a histogram of directions for each cell of a grid."""
    dx, dy = slopes(F.avg_pool2d(ink, 2), 0.7)
    # In doubled angles a stroke's two sides add up instead of cancelling.
    cos, sin = blurred(dx * dx - dy * dy, 0.8), blurred(2 * dx * dy, 0.8)
    strength = (cos * cos + sin * sin + 1e-9).sqrt()
    angles = torch.arange(_ORIENTATIONS, device=ink.device)[:, None, None] * (
        math.tau / _ORIENTATIONS
    )
    along = (cos * angles.cos() + sin * angles.sin()) / strength
    maps = along.clamp(min=0).square() * strength.sqrt()
    return F.normalize(
        (blurred(maps, 0.55 * maps.shape[-1] / _CELLS, _CELLS) + 1e-4).sqrt().flatten(1)
    )


def enclosed(ink: Tensor) -> Tensor:
    """Whether a pixel has ink on all four sides. Unlike a flood fill, it does not leak at gaps."""
    sides = []
    for axis in (2, 3):
        before = ink.cumsum(axis)
        sides += [before, ink.sum(axis, keepdim=True) - before + ink]
    return torch.cat(sides, 1).clamp(0, 1).amin(1, keepdim=True)


def bounding_box(ink: Tensor) -> tuple[Tensor, Tensor]:
    """Centres and sizes [N, (x, y)] as shares of the frame, leaving out stray specks."""
    shares = torch.stack([ink.sum([1, 2]), ink.sum([1, 3])], 1).add(1e-6).cumsum(2)
    shares = shares / shares[..., -1:]
    low, high = (shares < _STRAY_INK).sum(2), (shares < 1 - _STRAY_INK).sum(2) + 1
    return (low + high) / (2 * ink.shape[-1]), (high - low) / ink.shape[-1]


def boxed(ink: Tensor) -> Tensor:
    """Stretched to its bounding box, which forgives a hand's wrong proportions."""
    centre, size = bounding_box(ink)
    to_box = torch.cat([torch.diag_embed(size * _BOX_MARGIN), 2 * centre[:, :, None] - 1], 2)
    grid = F.affine_grid(to_box, list(ink.shape), align_corners=False)
    return F.grid_sample(ink, grid, align_corners=False)
