"""How much of two drawings finds a like stroke in the other. It learns nothing from any model.

Two shirts share most of their outline. In a sum over the whole drawing, a neckline weighs no more
than small slips in proportion all round. So slips are forgiven, and the worst parts count most.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes
from sketch_plugin.matching.lines import boxed, ink_of

_DIRECTIONS, _CELLS = 6, 16
_PARTS, _PART_SIGMA_CELLS, _WORST_POWER = 8, 1.2, 4
# Of many sketches, a picture is compared closely with this many that are roughly most like it.
_SHORTLIST = 8


def stroke_maps(drawings: Tensor) -> Tensor:
    """[N, 2, directions, cells, cells], near 1 on a stroke: as drawn, and stretched to its box."""
    ink = ink_of(drawings)
    return torch.stack([_directions(ink), _directions(boxed(ink))], 1)


def _directions(ink: Tensor) -> Tensor:
    dx, dy = slopes(F.avg_pool2d(ink, 2), 0.7)
    # In doubled angles a stroke's two sides add up instead of cancelling.
    cos, sin = blurred(dx * dx - dy * dy, 0.8), blurred(2 * dx * dy, 0.8)
    strength = (cos * cos + sin * sin + 1e-9).sqrt()
    angles = torch.arange(_DIRECTIONS, device=ink.device)[:, None, None] * (math.tau / _DIRECTIONS)
    along = (cos * angles.cos() + sin * angles.sin()) / strength
    maps = blurred(along.clamp(min=0).square() * strength.sqrt(), 1.0, _CELLS)
    # In units of its own typical stroke, so that the pen's width does not count.
    typical = maps.square().sum((1, 2, 3)) / (maps.sum((1, 2, 3)) + 1e-9)
    return (maps / (typical[:, None, None, None] + 1e-6)).clamp(max=1)


def _found(maps: Tensor, other: Tensor) -> Tensor:
    """From 0 to 1: how much of `maps` has a stroke of its direction in `other`, within a cell."""

    def size(strokes: Tensor) -> Tensor:
        parts = blurred(strokes.sum(-3), _PART_SIGMA_CELLS, _PARTS)
        # The floor makes a blank page all missing.
        return torch.linalg.vector_norm(parts, _WORST_POWER, (-2, -1)) + 1e-6

    nearby = F.max_pool2d(other.flatten(0, -4), 3, 1, 1).view_as(other)
    return (1 - size((maps - nearby).relu()) / size(maps)).clamp(min=0)


def stroke_match(pictures: Tensor, sketches: Tensor) -> Tensor:
    """[N] from 0 to 1, with each picture's best sketch. Both are `stroke_maps`."""
    if len(sketches) > _SHORTLIST:
        flat = sketches.flatten(1)
        rough = pictures.flatten(1) @ flat.T / (flat.norm(dim=1) + 1e-9)
        sketches = sketches[rough.topk(_SHORTLIST, 1).indices]
    pictures = pictures[:, None]
    return (_found(sketches, pictures) * _found(pictures, sketches)).sqrt().mean(2).amax(1)
