"""One part of an adversarial step: gradients, shared among ranks, and the update that they make."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.adam import Adam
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


class Gradients:
    """One buffer for all players and phases: one tensor to clear, send and clean, never copied."""

    def __init__(self, players: Sequence[Player]) -> None:
        weights = [weight for player in players for weight in player.weights]
        self.values = weights[0].new_empty(sum(map(Tensor.numel, weights)))
        parts = self.values.split([weight.numel() for weight in weights])
        # `data` gives each part a version counter of its own, which tells if a pass reached it.
        self._parts = {w: part.view_as(w).data for w, part in zip(weights, parts, strict=True)}

    def span(self, weights: Sequence[Tensor]) -> Tensor:
        """The values of weights that follow one another here."""
        start = int(self._parts[weights[0]].storage_offset())
        return self.values[start : start + sum(map(Tensor.numel, weights))]

    def attach(self, weights: Iterable[Tensor]) -> None:
        for weight in weights:
            weight.grad = self._parts[weight]

    def fill(self, weights: Sequence[Tensor], backward: Callable[[], None]) -> list[Tensor]:
        """Returns the weights that `backward` reached, and leaves no `.grad` on any."""
        self.values.zero_()
        versions = {weight: self._parts[weight]._version for weight in weights}
        self.attach(weights)
        try:
            backward()
            for weight in weights:  # A plugin's penalty may have put a gradient of its own there.
                if weight.grad is not None and weight.grad is not self._parts[weight]:
                    self._parts[weight].copy_(weight.grad.detach())
        finally:
            for weight in weights:
                weight.grad = None
        return [weight for weight in weights if self._parts[weight]._version != versions[weight]]


class Phase:
    """`backward` adds to the gradients of the players' weights, and changes nothing else.

    Only that much is replayed, so ranks can exchange gradients between it and the update.
    """

    def __init__(
        self,
        run: Run,
        backward: Callable[..., None],
        gradients: Gradients,
        players: Sequence[Player],
        *parts: object,
    ) -> None:
        self._backward, self._gradients, self._players = backward, gradients, players
        self._statistics, self._recorder = run.statistics, run.recorder
        self._weights = [weight for player in players for weight in player.weights]
        self._replayed = run.replayed(self._flattened, *parts)

    def _flattened(self, *inputs: Tensor) -> Tensor:
        """Fills the gradients, and returns all reported values as one tensor."""
        with self._statistics.holding() as reports:
            self._reached = self._gradients.fill(self._weights, lambda: self._backward(*inputs))
        self._sizes = [(name, len(values)) for name, values in reports]
        return torch.cat([self._gradients.values[:0], *(values for _, values in reports)])

    def _with_room(self, *inputs: Tensor) -> Tensor:
        """A phase's eager calls need memory of their own, beside another phase's graph."""
        try:
            return self._replayed(*inputs)
        except torch.OutOfMemoryError:
            if not self._recorder.give_up():
                raise
        return self._replayed(*inputs)

    def __call__(self, *inputs: Tensor) -> dict[str, Tensor]:
        """Returns what `backward` reported, from all ranks."""
        reported = self._with_room(*inputs)
        gradients = ranks.average_(self._gradients.span(self._weights))
        gradients.nan_to_num_(0, _GRADIENT_LIMIT, -_GRADIENT_LIMIT)
        self._gradients.attach(self._reached)
        for player in self._players:
            player.update()
        columns = ranks.stacked(reported).split([size for _, size in self._sizes], 1)
        reports = [(name, part) for (name, _), part in zip(self._sizes, columns, strict=True)]
        for name, values in reports:
            self._statistics.report(name, values)
        return dict(reports)
