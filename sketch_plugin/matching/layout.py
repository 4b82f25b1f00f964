"""Where a subject lies in the frame, how large it is and how it leans.

These few numbers are what a person's drawing gets right even when none of its strokes is in any
sample. Each is in units of how well people place it, so a model whose samples all share one
layout gains nothing by them, and loses nothing.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes

# Columns: centre x and y, radius, two of elongation, two of lean.
EXTENT_COLUMNS = 5
_PLACE, _RADIUS, _ELONGATION, _LEAN = 0.08, 0.035, 0.5, 0.8
_PX, _HULL_SIDES, _RAYS = 32, 16, 64
_GRAIN_WEIGHT = 3.0
# Shares of the ink on the frame's rim: a drawing that fills the frame, and one with a background.
_TOUCHING, _RUNNING_OFF = 0.02, 0.04


def _turns(count: int, like: Tensor) -> Tensor:
    """[count, (cos, sin)] round the circle."""
    angles = torch.arange(count, device=like.device) * (math.tau / count)
    return torch.stack([angles.cos(), angles.sin()], 1)


def _positions(maps: Tensor) -> Tensor:
    """[pixels, (x, y)], where the frame spans -0.5 to 0.5."""
    steps = (torch.arange(maps.shape[-1], device=maps.device) + 0.5) / maps.shape[-1] - 0.5
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)


def _moments(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centres [N, 2], root mean square radii [N, 1], and elongations [N, 2] in doubled angles."""
    weights, positions = F.normalize(maps.flatten(1) + 1e-6, p=1), _positions(maps)
    centre = weights @ positions
    x, y = (positions - centre[:, None]).unbind(2)
    xx, xy, yy = ((weights * term).sum(1, keepdim=True) for term in (x * x, x * y, y * y))
    return centre, (xx + yy).sqrt(), torch.cat([xx - yy, 2 * xy], 1) / (xx + yy)


def _mirror_axis(maps: Tensor) -> Tensor:
    """[N, 2] in quadrupled angles, in which a tall thing and a wide one lean alike."""
    centre, radius, _ = _moments(maps)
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


def _layout(masks: Tensor, lean: Tensor) -> Tensor:
    centre, radius, elongation = _moments(masks)
    return torch.cat([centre / _PLACE, radius / _RADIUS, elongation / _ELONGATION, lean / _LEAN], 1)


def subject_layout(masks: Tensor) -> Tensor:
    """[N, 7] for masks [N, 1, S, S]."""
    return _layout(masks, _mirror_axis(masks))


def drawn_layout(sketches: Tensor) -> dict[str, Tensor]:
    """The "layout" of all that was drawn, and "whole": from 0 to 1, how far that is one subject.

    Strokes that run off the frame are background, and then the outer ones say nothing of it.
    """
    ink = F.interpolate((1 - sketches) / 2, _PX, mode="bilinear", antialias=True)
    lean = _GRAIN_WEIGHT * _grain(ink) + _mirror_axis(ink)
    on_rim = 1 - ink[..., 1:-1, 1:-1].sum([1, 2, 3]) / (ink.sum([1, 2, 3]) + 1e-6)
    return {
        "layout": _layout(_hull(ink).float(), lean / lean.norm(dim=1, keepdim=True).clamp(min=1)),
        "whole": ((_RUNNING_OFF - on_rim) / (_RUNNING_OFF - _TOUCHING)).clamp(0, 1),
    }
