"""Moves a drawing into the frame of a model's pictures, as far as that model has one frame.

All of it is learnt from doodles. Where a model's subjects vary in place, size or facing, nothing
about a doodle gives away how it was moved, and so a drawing is left as it was.
"""

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.linear import principal_axes, ridge
from sketch_plugin.matching.lines import bounding_box, boxed, stroke_directions

_RARE = 0.04
# A fit gives cautious answers, and people slip further than doodles do.
_UNDONE = 1.6
_WARP_PENALTY, _FACING_AXES = 0.2, 24


def _signs(ink: Tensor, tokens: Tensor) -> Tensor:
    """What tells how a drawing lies. `tokens` [N, P, C] are centred."""
    return torch.cat([tokens.flatten(1) / 6, 1.5 * stroke_directions(ink)], 1)


def learn_framing(ink: Tensor, tokens: Tensor, warps: Tensor) -> Chunk:
    centres, sizes = bounding_box(ink)
    # As they lay before the warp: a slip of the hand is not variety of the model's.
    centres = (centres - 0.5 - warps[:, 2:]) / warps[:, :2].exp() + 0.5
    spans = (sizes / warps[:, :2].exp()).amax(1, keepdim=True)
    usual = torch.cat([centres, spans], 1).quantile(torch.tensor([_RARE, 1 - _RARE]), dim=0)
    # A doodle may leave out its subject's rim, so no size is too large that fits the frame.
    usual[1, 2] = 1
    signs = _signs(ink, tokens)
    return {
        "usual boxes": usual,
        "signs mean": signs.mean(0),
        "to warp": ridge(signs - signs.mean(0), warps, _WARP_PENALTY),
        "one way": _one_way(_lopsidedness(ink)),
    }


def _lopsidedness(ink: Tensor) -> Tensor:
    ink = boxed(ink)
    return stroke_directions(ink) - stroke_directions(ink.flip(3))


def _one_way(lopsidedness: Tensor) -> Tensor:
    """The side that all but a rare few doodles are on, or zeros if there is none."""
    axes, _ = principal_axes(lopsidedness, _FACING_AXES)
    side = axes @ ridge(lopsidedness @ axes, torch.ones(len(lopsidedness), 1), 0.03)[:, 0]
    return side * ((lopsidedness @ side).quantile(_RARE) > 0)


def against_the_one_way(state: Chunk, ink: Tensor) -> Tensor:
    """[K]: whether all of the model's subjects face one way, and this drawing the other."""
    return _lopsidedness(ink) @ state["one way"] < 0


def into_usual_box(state: Chunk, drawings: list[np.ndarray], ink: Tensor) -> list[np.ndarray]:
    """No further than to the nearest place and size that the model's subjects have."""
    centres, sizes = bounding_box(ink)
    boxes = torch.cat([centres, sizes.amax(1, keepdim=True)], 1)
    pairs = zip(drawings, boxes.numpy(), boxes.clamp(*state["usual boxes"]).numpy(), strict=True)
    return [(segments - old[:2]) * (new[2] / old[2]) + new[:2] for segments, old, new in pairs]


def faces_wrong_way(pictures: Tensor, drawn: Tensor, mirrored: Tensor, most: float) -> Tensor:
    """[K]: whether the model has this one thing only the other way round. All are unit vectors.

    Of the pictures nearest to a drawing or to its mirror image, the drawing has about half where a
    model faces both ways, and under `most` where it does not.
    """
    nearest = torch.cat([pictures @ drawn.T, pictures @ mirrored.T]).topk(
        max(len(pictures) // 32, 12), 0
    )
    return (nearest.indices < len(pictures)).float().mean(0) < most


def turned(segments: np.ndarray) -> np.ndarray:
    """Mirrored where it stands."""
    across = segments[..., 0]
    return segments * [-1, 1] + [across.min() + across.max(), 0]


def unwarped(
    state: Chunk, drawings: list[np.ndarray], ink: Tensor, tokens: Tensor
) -> list[np.ndarray]:
    """With the slips of place and proportion undone that a doodle like it would have."""
    warps = ((_signs(ink, tokens) - state["signs mean"]) @ state["to warp"]).numpy() * _UNDONE
    pairs = zip(drawings, warps, strict=True)
    return [(segments - 0.5 - warp[2:]) / np.exp(warp[:2]) + 0.5 for segments, warp in pairs]
