"""Moves a mapping network's outputs onto a chosen set of w, each z as little as it can."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.training.fast.surrogate import Surrogate
from sketch_plugin.training.run import Run
from torch_utils_ext.networks import Dense, Mapping

_BATCH = 128
# Earlier layers stay as they are. Training them too takes twice as long, and fits no better.
_TRAINED_LAYERS = 4
# On the weights as the layers use them, before their multiplier of 0.01 is taken out. A wider
# network than the reference sums more such changes.
_PEAK_LR, _REFERENCE_WIDTH = 0.015, 128
_SCORE_WEIGHT, _ANCHOR_WEIGHT, _MOMENT_WEIGHT = 4.0, 0.3, 0.025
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
        self.mapping, self.chosen = mapping, chosen
        self.one_class = run.config.sketch_class is not None and mapping.c_dim > 1
        self._low_precision = run.precision == torch.bfloat16
        self.balance = chosen.surrogate.balance(_SCORE_WEIGHT)
        self.targets = self._place(chosen.w, chosen.labels)
        self.mean = chosen.w.mean(0)
        # On the CPU: loading a GPU's solver takes longer than this does.
        solved = torch.linalg.eigh(chosen.w.T.cov().cpu())
        variances, axes = (values.to(self.mean.device) for values in solved)
        floored = variances + 0.3 * variances.mean() + 1e-12
        self.whitening, self.variances = axes * floored.rsqrt(), variances / floored
        layers: list[Dense] = [getattr(mapping, f"fc{i}") for i in range(mapping.num_layers)]
        self._trained = nn.Sequential(*layers[-_TRAINED_LAYERS:]).requires_grad_(True)
        self.adam = Adam(self._trained.parameters(), (0.9, 0.99))
        self._replayed = run.replayed(self._step)
        peak_lr = _PEAK_LR / (mapping.w_dim / _REFERENCE_WIDTH) ** 0.5 / layers[0].bias_gain
        self._rates = peak_lr * one_cycle(steps, self.mean.device)

        # A fixed set of latents: the chosen classes' first, then as many of the other classes.
        labels = chosen.labels if self.one_class else chosen.labels.repeat(2, 1)
        self._own = len(labels)
        if self.one_class:
            shift = torch.randint(1, mapping.c_dim, [len(labels)], device=labels.device)
            others = F.one_hot((labels.argmax(1) + shift) % mapping.c_dim, mapping.c_dim)
            labels = torch.cat([labels, others])
        self._z, self._labels = (
            torch.randn(len(labels), mapping.z_dim, device=labels.device),
            labels,
        )
        self._hidden = self._through_frozen_layers()
        source = run.source_generator.mapping
        self._source_w = self._hidden
        for index in range(mapping.num_layers - len(self._trained), mapping.num_layers):
            self._source_w = getattr(source, f"fc{index}")(self._source_w)

    @torch.no_grad()
    def _through_frozen_layers(self) -> Tensor:
        trunk = copy.copy(self.mapping)
        trunk.num_layers -= len(self._trained)
        return trunk.w(self._z, self._labels)

    def state_dict(self) -> dict[str, Any]:
        return {"mapping": self.mapping.state_dict(), "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The first release trained every layer, so its states hold moments for the earlier ones
        too, and other weights there than the source's."""
        self.mapping.load_state_dict(state["mapping"])
        count = len(self.adam.weights)
        self.adam.load_state_dict({name: kept[-count:] for name, kept in state["adam"].items()})
        self._hidden = self._through_frozen_layers()

    def _place(self, w: Tensor, labels: Tensor) -> Tensor:
        """With its label, so that each class goes to chosen samples of that class."""
        return torch.cat([self.chosen.surrogate(w) * self.balance, 2 * labels], 1)

    def step(self, index: int) -> Tensor:
        """Returns the loss."""
        return self._replayed(self._rates[index])

    def _step(self, lr: Tensor) -> Tensor:
        device = self.mean.device
        rows = torch.randint(self._own, [_BATCH], device=device)
        targets = self.targets[torch.randint(len(self.targets), [2 * _BATCH], device=device)]
        w = self._w(rows)
        loss = _energy_distance(self._place(w, self._labels[rows]), targets)
        loss = loss + _MOMENT_WEIGHT * self._moment_error(w)
        loss = loss + _ANCHOR_WEIGHT * self._distance_from_source(w, rows)
        if self.one_class:
            others = rows + self._own
            loss = loss + _OTHER_CLASSES_WEIGHT * self._distance_from_source(
                self._w(others), others
            )
        loss.backward()
        self.adam.step(lr)
        return loss.detach()

    def _w(self, rows: Tensor) -> Tensor:
        # With no cache of the rounded weights, which a replayed step would never refresh.
        with torch.autocast(
            rows.device.type, torch.bfloat16, self._low_precision, cache_enabled=False
        ):
            return self._trained(self._hidden[rows]).float()

    def _distance_from_source(self, w: Tensor, rows: Tensor) -> Tensor:
        return ((w - self._source_w[rows]) / self.chosen.surrogate.spread).square().mean()

    def _moment_error(self, w: Tensor) -> Tensor:
        # The product of two halves' errors: one batch's squared error would also reward shrinking.
        whitened = (w - self.mean) @ self.whitening
        first, second = whitened.chunk(2)
        # The sum of the products of the two covariances' errors, without forming either.
        spread = (first @ second.T).square().mean() - 2 * whitened.square().mean(0) @ self.variances
        error = first.mean(0) @ second.mean(0) + (spread + self.variances.square().sum()) / 4
        return error * _REFERENCE_WIDTH / len(self.mean)


def _energy_distance(points: Tensor, targets: Tensor) -> Tensor:
    """Up to a term that depends on the targets alone."""
    apart = torch.cdist(points, points).sum() / (len(points) * (len(points) - 1))
    return 2 * torch.cdist(points, targets).mean() - apart
