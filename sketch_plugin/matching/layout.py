"""Where a subject lies in the frame, how large it is and how it leans.

These few numbers are what a person's drawing gets right even when none of its strokes is in any
sample. Columns: the centre's x and y, the radius, and two of lean.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes

_PX, _HULL_SIDES, _RAYS = 32, 16, 64
_GRAIN_WEIGHT = 3.0


def _turns(count: int, like: Tensor) -> Tensor:
    """[count, (cos, sin)] round the circle."""
    angles = torch.arange(count, device=like.device) * (math.tau / count)
    return torch.stack([angles.cos(), angles.sin()], 1)


def _positions(maps: Tensor) -> Tensor:
    """[pixels, (x, y)], where the frame spans -0.5 to 0.5."""
    steps = (torch.arange(maps.shape[-1], device=maps.device) + 0.5) / maps.shape[-1] - 0.5
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)


def _moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Centres [N, 2] and root mean square radii [N, 1]."""
    weights, places = F.normalize(maps.flatten(1) + 1e-6, p=1), _positions(maps)
    centre = weights @ places
    squares = weights @ places.square().sum(1) - centre.square().sum(1)
    return centre, squares.clamp(min=0).sqrt()[:, None]


def _mirror_axis(maps: Tensor) -> Tensor:
    """[N, 2] in quadrupled angles, in which a tall thing and a wide one lean alike."""
    centre, radius = _moments(maps)
    rings = torch.linspace(0.3, 1.8, 8, device=maps.device)[:, None]
    points = centre[:, None, None] + radius[..., None, None] * rings[..., None] * _turns(
        _RAYS, maps
    )
    polar = F.grid_sample(blurred(maps, maps.shape[-1] / _PX), 2 * points, align_corners=False)[
        :, 0
    ]
    polar = (polar - polar.mean(2, keepdim=True)) * rings.sqrt()
    # A ring convolved with itself peaks at twice the angle of its axis.
    rays = torch.arange(_RAYS, device=maps.device)
    folded = (polar.mT @ polar)[:, rays, (rays[:, None] - rays) % _RAYS].sum(2)
    symmetry = folded / (polar.square().sum([1, 2])[:, None] + 1e-9)
    return (4 * symmetry).softmax(1) @ _turns(_RAYS // 2, maps).repeat(2, 1)


def _grain(ink: Tensor) -> Tensor:
    """[N, 2] in quadrupled angles: people draw along and across a thing's own upright."""
    dx, dy = slopes(ink, 0.8)
    cos, sin, energy = dx * dx - dy * dy, 2 * dx * dy, dx * dx + dy * dy + 1e-9
    quadrupled = torch.cat([cos * cos - sin * sin, 2 * cos * sin], 1) / energy
    return quadrupled.sum([2, 3]) / energy.sum([2, 3])


def _hull(ink: Tensor) -> Tensor:
    along = _turns(_HULL_SIDES, ink) @ _positions(ink).T
    inked = ink.flatten(2) > 0.4 * ink.amax([2, 3])[..., None]
    return (along <= torch.where(inked, along, -1).amax(2, keepdim=True)).all(1).view(ink.shape)


def subject_layout(masks: Tensor) -> Tensor:
    """[N, 5] for masks [N, 1, S, S]."""
    return torch.cat([*_moments(masks), _mirror_axis(masks)], 1)


def drawn_layout(ink: Tensor) -> Tensor:
    """[N, 5] for ink [N, 1, S, S], taking all of it for the subject."""
    ink = F.adaptive_avg_pool2d(ink, _PX)
    ink = ink / ink.amax([2, 3], keepdim=True).clamp(min=0.1)
    lean = _GRAIN_WEIGHT * _grain(ink) + _mirror_axis(ink)
    lean = lean / lean.norm(dim=1, keepdim=True).clamp(min=1)
    return torch.cat([*_moments(_hull(ink).float()), lean], 1)
