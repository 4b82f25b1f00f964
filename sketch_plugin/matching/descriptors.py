"""Describes a sketch by vectors that are alike for a person's drawing and an extractor's.

Each sketch is seen as drawn, which keeps its place and size, and stretched to its bounding box,
which forgives wrong proportions.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.blur import blurred, slopes
from sketch_plugin.resnet import CHANNELS, ResNetStart

MATCHER_NAME = "edges+resnet18"
_INK_PX = 64
_ORIENTATIONS, _FINE_CELLS = 6, 10
_PROJECTED_CHANNELS = 32
_STRAY_INK, _BOX_MARGIN = 0.01, 1.15


def _pooled(maps: Tensor, cells: int) -> Tensor:
    return blurred(maps, 0.55 * maps.shape[-1] / cells, cells)


def _ink(sketches: Tensor) -> Tensor:
    return F.interpolate((1 - sketches) / 2, _INK_PX, mode="bilinear", antialias=True)


def _oriented_edges(ink: Tensor) -> Tensor:
    """[N, orientations, S, S]: how much stroke runs each way."""
    dx, dy = slopes(ink, 0.7)
    # In doubled angles a stroke's two sides add up instead of cancelling.
    cos, sin = blurred(dx * dx - dy * dy, 0.8), blurred(2 * dx * dy, 0.8)
    strength = (cos * cos + sin * sin + 1e-9).sqrt()
    angles = torch.arange(_ORIENTATIONS, device=ink.device)[:, None, None] * (
        math.tau / _ORIENTATIONS
    )
    along = (cos * angles.cos() + sin * angles.sin()) / strength
    return along.clamp(min=0).square() * strength.sqrt()


def _shadows(ink: Tensor) -> Tensor:
    """[N, 4, S, S]: whether there is ink above, below, left and right of each pixel."""
    sides = []
    for axis in (2, 3):
        before = ink.cumsum(axis)
        sides += [before, ink.sum(axis, keepdim=True) - before + ink]
    return torch.cat(sides, 1).clamp(0, 1)


def enclosed(sketches: Tensor) -> Tensor:
    """[N, 1, S, S]: whether a pixel has ink on all four sides."""
    return _shadows(F.avg_pool2d(_ink(sketches), 2)).amin(1, keepdim=True)


def mirrored_edges(edges: Tensor) -> Tensor:
    """The "fine edges" [N, D] of the same sketches, flipped left to right."""
    maps = edges.view(len(edges), _ORIENTATIONS, _FINE_CELLS, _FINE_CELLS)
    return maps.flip([1, 3]).roll(1, 1).flatten(1)


def _bounding_box(ink: Tensor) -> tuple[Tensor, Tensor]:
    """Centres and half sizes [N, (x, y)], where the frame spans -1 to 1."""
    shares = torch.stack([ink.sum([1, 2]), ink.sum([1, 3])], 1).add(1e-6).cumsum(2)
    shares = shares / shares[..., -1:]
    low, high = (shares < _STRAY_INK).sum(2), (shares < 1 - _STRAY_INK).sum(2) + 1
    return (low + high) / _INK_PX - 1, (high - low) / _INK_PX


class Describer(nn.Module):
    projection: Tensor

    def __init__(self, precision: torch.dtype) -> None:
        super().__init__()
        # Later stages cost more and matched no better.
        self.resnet = ResNetStart(stages=1, ink=True)
        self.low_precision = precision == torch.bfloat16
        # A random projection keeps cosines and makes a bank several times smaller.
        random = torch.randn(
            CHANNELS[0], _PROJECTED_CHANNELS, generator=torch.Generator().manual_seed(0)
        )
        self.register_buffer("projection", random)

    def forward(self, sketches: Tensor) -> dict[str, Tensor]:
        """Unit vectors named "<view>/<kind>" for [N, 1, S, S] with ink at -1, and "alone": 1 for
        a centred object with nothing around it, the only kind whose box means something."""
        ink = _ink(sketches)
        centre, half = _bounding_box(ink)
        to_box = torch.cat([torch.diag_embed(half * _BOX_MARGIN), centre[:, :, None]], 2)
        grid = F.affine_grid(to_box, list(ink.shape), align_corners=False)
        found = {
            **self._lines("drawn", ink),
            **self._lines("boxed", F.grid_sample(ink, grid, align_corners=False)),
        }
        shadows = _shadows(F.avg_pool2d(ink, 2))
        found["drawn/ink"] = (_pooled(ink, 24) + 1e-3).sqrt()
        found["drawn/reach"] = _pooled(shadows, 8)
        del found["boxed/coarse edges"]  # It adds nothing to the others.
        # Unlike a flood fill, this does not leak through gaps in the outline.
        found["drawn/silhouette"] = _pooled(shadows.amin(1), 12)
        found = {name: F.normalize(values.flatten(1)) for name, values in found.items()}
        rim = 1 - F.pad(torch.ones_like(ink[..., 1:-1, 1:-1]), [1] * 4)
        clear = (ink * rim).sum([1, 2, 3]) < 0.02 * ink.sum([1, 2, 3])
        found["alone"] = (clear & (centre.abs() < 0.12).all(1)).float()
        return found

    def _lines(self, view: str, ink: Tensor) -> dict[str, Tensor]:
        with torch.autocast(ink.device.type, torch.bfloat16, enabled=self.low_precision):
            features = F.avg_pool2d(self.resnet(ink)[0], 4)
        edges = _oriented_edges(F.avg_pool2d(ink, 2))
        return {
            f"{view}/coarse edges": (_pooled(edges, 4) + 1e-4).sqrt(),
            f"{view}/fine edges": (_pooled(edges, _FINE_CELLS) + 1e-4).sqrt(),
            f"{view}/resnet": features.float().permute(0, 2, 3, 1) @ self.projection,
        }
