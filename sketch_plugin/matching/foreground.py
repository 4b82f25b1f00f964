"""Finds the subject in a sketch that has a background, such as a tracing of a whole photo.

A small network learns, in a few seconds, where a model's samples have their subjects from their
sketches alone, with random strokes added. It knows only that model's way of drawing, so a doodle
with no background is better served by its hull.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.matching.layout import positions
from sketch_plugin.matching.subject import hardened
from torch_utils_ext.ops import fastest_dtype

_STEPS, _BATCH, _WIDTH, _PEAK_LR = 500, 32, 24, 0.01
_CLUTTERS, _ARCS = 512, 6
_BEHIND_SHARE = 0.8


def _random_arcs(like: Tensor) -> Tensor:
    """Pictures of ink with a few arcs each, mostly near straight."""
    shape, size = (_CLUTTERS, _ARCS, 1), like.shape[-1]
    x, y = (positions(like) - torch.rand(*shape, 2) + 0.5).unbind(3)
    angle, bend = torch.rand(shape) * math.tau, torch.randn(shape) ** 3
    squares = x * x + y * y
    distance_px = (y * angle.cos() - x * angle.sin() - bend * squares).abs() * size
    within = squares.sqrt() < 0.9 * torch.rand(shape) - 0.2
    return ((1.25 - distance_px).clamp(0, 1) * within).amax(1).view(-1, 1, size, size)


class Foreground:
    def __init__(self, ink: Tensor, masks: Tensor) -> None:
        """From 0 to 1, on the CPU: sketches [N, 1, S, S], and their subjects at half that size."""
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            layers: list[nn.Module] = [nn.Conv2d(1, _WIDTH, 4, 2, 1), nn.ReLU()]
            for reach in (1, 2, 4, 2):
                layers += [nn.Conv2d(_WIDTH, _WIDTH, 3, 1, reach, reach), nn.ReLU()]
            self._network = nn.Sequential(*layers, nn.Conv2d(_WIDTH, 1, 1))
            self._network.to(memory_format=torch.channels_last)
            self._train(ink, masks)
        self._network.requires_grad_(False)

    def _train(self, ink: Tensor, masks: Tensor) -> None:
        clutter, low = _random_arcs(ink), fastest_dtype(ink.device) == torch.bfloat16
        adam = Adam(self._network.parameters(), (0.9, 0.99))
        for lr in _PEAK_LR * one_cycle(_STEPS, ink.device):
            chosen = torch.randint(len(ink), [_BATCH])
            hidden = F.interpolate(masks[chosen], ink.shape[-1], mode="bilinear")
            hidden = hidden * (torch.rand(_BATCH, 1, 1, 1) < _BEHIND_SHARE)
            added = clutter[torch.randint(_CLUTTERS, [_BATCH])] * (1 - hidden)
            with torch.autocast("cpu", enabled=low):
                logits = self._network(torch.maximum(ink[chosen], added))
            F.binary_cross_entropy_with_logits(logits.float(), masks[chosen]).backward()
            adam.step(lr)

    def __call__(self, ink: Tensor) -> Tensor:
        """Each mask's heaviest piece alone: a fleck far from it would swell its radius."""
        from scipy import ndimage  # Slow to import, and few sketches come this far.

        masks = hardened(self._network(ink).sigmoid())
        for mask in masks[:, 0].numpy():
            pieces, _ = ndimage.label(mask)
            mask *= pieces == np.bincount(pieces.ravel(), mask.ravel()).argmax()
        return masks
