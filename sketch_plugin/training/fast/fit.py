"""Moves a mapping network's outputs onto a chosen set of w, each z as little as it can."""

from dataclasses import dataclass
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.training.fast.surrogate import Surrogate
from sketch_plugin.training.run import Run
from torch_utils_ext.networks import Dense, Mapping

_BATCH = 256
# On the weights as the layers use them, before their multiplier of 0.01 is taken out. A wider or
# deeper network than the reference sums more such changes.
_PEAK_LR, _REFERENCE_WIDTH, _REFERENCE_DEPTH = 0.015, 128, 4
_SCORE_WEIGHT, _ANCHOR_WEIGHT, _MOMENT_WEIGHT = 2.0, 0.075, 0.025
_OTHER_CLASSES_WEIGHT = 10.0


@dataclass(frozen=True)
class Chosen:
    w: Tensor
    labels: Tensor
    surrogate: Surrogate


class Fit:
    """Three terms decide where the mapping goes.

    - The energy distance to the chosen set, in the surrogate's few outputs. It is least when the
      two distributions are equal, so it gains nothing by collapsing onto the best samples.
    - The chosen set's mean and covariance in W, which keep w where the synthesis knows it.
    - An anchor to the source's w for the same z, which keeps what the sketches say nothing of.
    """

    def __init__(self, run: Run, mapping: Mapping, chosen: Chosen, steps: int) -> None:
        self.mapping, self.source, self.chosen = mapping, run.source_generator.mapping, chosen
        self.one_class = run.config.sketch_class is not None
        self._low_precision = run.precision == torch.bfloat16
        self.balance = chosen.surrogate.balance(_SCORE_WEIGHT)
        self.targets = self._place(chosen.w, chosen.labels)
        self.mean = chosen.w.mean(0)
        # On the CPU: loading a GPU's solver takes longer than this does.
        solved = torch.linalg.eigh(chosen.w.T.cov().cpu())
        variances, axes = (values.to(self.mean.device) for values in solved)
        floored = variances + 0.3 * variances.mean() + 1e-12
        self.whitening, self.covariance = axes * floored.rsqrt(), (variances / floored).diag()
        # The label embedding stays: stored at another scale, it would need a rate of its own.
        layers = [layer for name, layer in mapping.named_children() if name != "embed"]
        self.adam = Adam(nn.ModuleList(layers).requires_grad_(True).parameters(), (0.9, 0.99))
        self._replayed = run.replayed(self._step)
        size = (mapping.w_dim / _REFERENCE_WIDTH) ** 0.5 * max(len(layers) / _REFERENCE_DEPTH, 1)
        peak_lr = _PEAK_LR / size / cast(Dense, layers[0]).bias_gain
        self._rates = peak_lr * one_cycle(steps, self.mean.device)

    def _place(self, w: Tensor, labels: Tensor) -> Tensor:
        """With its label, so that each class goes to chosen samples of that class."""
        return torch.cat([self.chosen.surrogate(w) * self.balance, 2 * labels], 1)

    def step(self, index: int) -> Tensor:
        """Returns the loss."""
        return self._replayed(self._rates[index])

    def _step(self, lr: Tensor) -> Tensor:
        device = self.mean.device
        rows = torch.randint(len(self.targets), [2, _BATCH], device=device)
        z, labels = (
            torch.randn(_BATCH, self.mapping.z_dim, device=device),
            self.chosen.labels[rows[0]],
        )
        w = self._w(self.mapping, z, labels)
        loss = _energy_distance(self._place(w, labels), self.targets[rows[1]])
        loss = loss + _MOMENT_WEIGHT * self._moment_error(w)
        loss = loss + _ANCHOR_WEIGHT * self._distance_from_source(w, z, labels)
        if self.one_class and self.mapping.c_dim > 1:
            shift = torch.randint(1, self.mapping.c_dim, [_BATCH], device=device)
            classes = (labels.argmax(1) + shift) % self.mapping.c_dim
            others = F.one_hot(classes, self.mapping.c_dim).float()
            moved = self._distance_from_source(self._w(self.mapping, z, others), z, others)
            loss = loss + _OTHER_CLASSES_WEIGHT * moved
        loss.backward()
        self.adam.step(lr)
        return loss.detach()

    def _w(self, mapping: Mapping, z: Tensor, labels: Tensor) -> Tensor:
        # With no cache of the rounded weights, which a replayed step would never refresh.
        with torch.autocast(
            z.device.type, torch.bfloat16, self._low_precision, cache_enabled=False
        ):
            return mapping.w(z, labels).float()

    def _distance_from_source(self, w: Tensor, z: Tensor, labels: Tensor) -> Tensor:
        return (
            ((w - self._w(self.source, z, labels)) / self.chosen.surrogate.spread).square().mean()
        )

    def _moment_error(self, w: Tensor) -> Tensor:
        # The product of two halves' errors: one batch's squared error would also reward shrinking.
        halves = ((w - self.mean) @ self.whitening).chunk(2)
        first, second = (half.T @ half / len(half) - self.covariance for half in halves)
        error = halves[0].mean(0) @ halves[1].mean(0) + (first * second).sum() / 4
        return error * _REFERENCE_WIDTH / len(self.mean)


def _energy_distance(points: Tensor, targets: Tensor) -> Tensor:
    """Up to a term that depends on the targets alone."""
    apart = torch.cdist(points, points).sum() / (len(points) * (len(points) - 1))
    return 2 * torch.cdist(points, targets).mean() - apart
