"""One part of an adversarial step: gradients, shared among ranks, and the update that they make."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.training.adam import Adam
from sketch_plugin.training.run import Run

_GRADIENT_LIMIT = 1e5


class Player:
    """Adam over the trainable weights. A lazy penalty adds steps, which its settings allow for."""

    def __init__(self, weights: Iterable[Tensor], lr: float, penalty_interval: int | None) -> None:
        share = penalty_interval / (penalty_interval + 1) if penalty_interval else 1.0
        self.adam, self.lr = Adam(weights, (0.0, 0.99**share)), lr * share
        self.weights = self.adam.weights

    def update(self) -> None:
        self.adam.step(self.lr)


class Phase:
    """`backward` leaves gradients on the players' weights, and changes nothing else.

    Only that much is replayed, so ranks can exchange gradients between it and the update.
    """

    def __init__(
        self, run: Run, backward: Callable[..., None], players: Sequence[Player], *parts: object
    ) -> None:
        self._backward, self._players, self._statistics = backward, players, run.statistics
        self._replayed = run.replayed(self._flattened, *parts)

    def _flattened(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """All gradients, and all reported values: one tensor each to copy, send and clean."""
        weights = [weight for player in self._players for weight in player.weights]
        try:
            with self._statistics.holding() as reports:
                self._backward(*inputs)
            reached = [(weight, weight.grad) for weight in weights if weight.grad is not None]
        finally:  # Those of a failed recording were never computed.
            for weight in weights:
                weight.grad = None
        self._sizes = [(name, len(values)) for name, values in reports]
        self._weights = [weight for weight, _ in reached]
        gradients = torch.cat([gradient.flatten() for _, gradient in reached])
        return gradients, torch.cat([gradients[:0], *(values for _, values in reports)])

    def __call__(self, *inputs: Tensor) -> dict[str, Tensor]:
        """Returns what `backward` reported, from all ranks."""
        gradients, reported = self._replayed(*inputs)
        ranks.average_(gradients).nan_to_num_(0, _GRADIENT_LIMIT, -_GRADIENT_LIMIT)
        sizes = [weight.numel() for weight in self._weights]
        for weight, gradient in zip(self._weights, gradients.split(sizes), strict=True):
            weight.grad = gradient.view_as(weight)
        for player in self._players:
            player.update()
        columns = ranks.stacked(reported).split([size for _, size in self._sizes], 1)
        reports = [(name, part) for (name, _), part in zip(self._sizes, columns, strict=True)]
        for name, values in reports:
            self._statistics.report(name, values)
        return dict(reports)
