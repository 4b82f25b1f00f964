"""Where a subject lies in the frame, how large it is and how it leans.

These few numbers are what a person's drawing gets right even when none of its strokes is in any
sample. Each is in units of how well people place it, so a model whose samples all share one
layout gains nothing by them, and loses nothing.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes

# Columns: centre x and y, radius, two of elongation, two of lean.
_PLACE, _RADIUS, _ELONGATION, _LEAN = 0.09, 0.023, 0.5, 0.55
_PX, _HULL_SIDES, _RAYS = 32, 16, 64
_GRAIN_WEIGHT = 3.0
# What the outer half of a stroke adds to a hull's radius. The subject ends at the stroke's middle.
_PEN_RADIUS = 0.014
# Ink this dark on the rim has left the frame. Then this share of it, there or in pieces apart from
# the largest, is a background.
_CROSSING, _BACKGROUND_SHARE = 0.7, 0.035
# Of the frame. Ink within less is a small subject at the edge, whatever its loose pieces.
_SMALLEST_SCENE = 0.25


def _turns(count: int, like: Tensor) -> Tensor:
    """[count, (cos, sin)] round the circle."""
    angles = torch.arange(count, device=like.device) * (math.tau / count)
    return torch.stack([angles.cos(), angles.sin()], 1)


def positions(maps: Tensor) -> Tensor:
    """[pixels, (x, y)], where the frame spans -0.5 to 0.5."""
    steps = (torch.arange(maps.shape[-1], device=maps.device) + 0.5) / maps.shape[-1] - 0.5
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)


def _moments(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centres [N, 2], root mean square radii [N, 1], and elongations [N, 2] in doubled angles."""
    weights, places = F.normalize(maps.flatten(1) + 1e-6, p=1), positions(maps)
    centre = weights @ places
    x, y = (places - centre[:, None]).unbind(2)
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
    along = _turns(_HULL_SIDES, ink) @ positions(ink).T
    inked = ink.flatten(2) > 0.4 * ink.amax([2, 3])[..., None]
    return (along <= torch.where(inked, along, -1).amax(2, keepdim=True)).all(1).view(ink.shape)


def _layout(masks: Tensor, lean: Tensor) -> Tensor:
    centre, radius, elongation = _moments(masks)
    return torch.cat([centre / _PLACE, radius / _RADIUS, elongation / _ELONGATION, lean / _LEAN], 1)


def subject_layout(masks: Tensor) -> Tensor:
    """[N, 7] for masks [N, 1, S, S]."""
    return _layout(masks, _mirror_axis(masks))


def small_ink(sketches: Tensor) -> Tensor:
    """From 0 to 1 at the size that layouts are read at, however thin the strokes become."""
    ink = F.interpolate((1 - sketches) / 2, _PX, mode="bilinear", antialias=True)
    return ink / ink.amax([2, 3], keepdim=True).clamp(min=0.1)


def drawn_layout(ink: Tensor) -> Tensor:
    """[N, 7] for `small_ink`, taking all of it for the subject."""
    lean = _GRAIN_WEIGHT * _grain(ink) + _mirror_axis(ink)
    layout = _layout(_hull(ink).float(), lean / lean.norm(dim=1, keepdim=True).clamp(min=1))
    layout[:, 2] -= _PEN_RADIUS / _RADIUS
    return layout


def has_background(ink: Tensor) -> Tensor:
    """[N] for `small_ink` on the CPU: whether strokes run off the frame, and not just the tips of
    one subject."""
    rim = ink - F.pad(ink[..., 1:-1, 1:-1], [1] * 4)
    found = rim.amax([1, 2, 3]) > _CROSSING
    found &= _hull(ink).float().mean([1, 2, 3]) > _SMALLEST_SCENE
    for row in found.nonzero()[:, 0]:
        # Imported here, since few sketches come this far and it is slow to import.
        from scipy import ndimage

        inked = ink[row, 0].numpy() > 0.6
        pieces, _ = ndimage.label(ndimage.binary_fill_holes(inked), np.ones((3, 3)))
        loose = 1 - np.bincount(pieces[inked]).max() / inked.sum()
        found[row] = bool(max(loose, float(rim[row].sum() / ink[row].sum())) > _BACKGROUND_SHARE)
    return found
