"""How like a drawing a picture is, on a scale that is measured on each model.

A score only ranks a model's pictures, and some always come first. Here a drawing's own tokens meet
a picture's, where the drawing has ink. The model's doodles mark the top of the scale, and the same
doodles turned on their side or their head, which are no thing that it makes, mark the bottom.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.dino import GRID
from sketch_plugin.matching.settings import Settings

# For a model whose subjects look alike whichever way up they are.
_NARROWEST_SCALE = 0.2


def as_linear(state: Chunk, settings: Settings, ink: Tensor, tokens: Tensor) -> Tensor:
    """[K, D + 1]: weights on the meaning in a point, then a constant. Together they give the mean
    product of these uncentred tokens and those that the point stands for."""
    where = F.normalize(blurred(ink, 3, GRID).flatten(1).sqrt(), p=1)[..., None]
    # Half of what all its patches share says only that it is a drawing.
    tokens = (tokens - tokens.mean(1, keepdim=True) / 2) * where
    token_axes, meaning_axes = (
        state[name] / (state[name].square().sum(0) + 1e-12)
        for name in ("token axes", "meaning axes")
    )
    weights = tokens @ token_axes
    weights = weights + weights.mean(1, keepdim=True) * (1 / (1 - settings.shared_damping) - 1)
    constant = (tokens * state["token means"]).sum([1, 2])
    return torch.cat([weights.flatten(1) @ meaning_axes, constant[:, None]], 1)


def similarity(linear: Tensor, points: Tensor) -> Tensor:
    """[N, K]."""
    return points[:, : linear.shape[1] - 1] @ linear[:, :-1].T + linear[:, -1]


def overturned(sketches: Tensor) -> Tensor:
    left, over, right = sketches.tensor_split(3)
    return torch.cat([left.rot90(1, [2, 3]), over.flip(2), right.rot90(3, [2, 3])])


def verdict_bars(present: Tensor, absent: Tensor, settings: Settings) -> Tensor:
    """The similarities at which a verdict stops being poor, and becomes good."""
    top = present.median()
    span = torch.maximum(top - absent.median(), _NARROWEST_SCALE * top.abs() + 1e-6)
    return top - span * (1 - torch.tensor([settings.poor_below, settings.good_from]))
