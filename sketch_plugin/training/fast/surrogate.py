"""A small network that tells from w alone what rendering and matching would have found."""

import torch
from torch import Tensor, nn

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.training.run import Replayer

_WIDTH, _STEPS, _BATCH = 128, 500, 256
_PEAK_LR, _WEIGHT_DECAY = 0.01, 0.5


class Surrogate(nn.Module):
    """Predicts `scores` [N, K], followed by `shapes` [N, S], which describe a sample's sketch.

    Having to predict the shape too teaches it which directions of W matter, from few samples.
    """

    def __init__(self, w: Tensor, scores: Tensor, shapes: Tensor, replayed: Replayer) -> None:
        super().__init__()
        # One scale for all directions: whitening would blow up those that the synthesis ignores.
        self.centre, self.spread = w.mean(0), w.var(0).mean().sqrt() + 1e-6
        self.score_count = scores.shape[1]
        targets = torch.cat([scores, shapes], 1)
        self.layers = nn.Sequential(
            *(nn.Linear(w.shape[1], _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU()),
            nn.Linear(_WIDTH, targets.shape[1]),
        ).to(w.device)
        weights = self.balance(1.0).square()
        adam = Adam(self.parameters(), (0.9, 0.999), _WEIGHT_DECAY)

        def step(lr: Tensor) -> None:
            chosen = torch.randint(len(w), [_BATCH], device=w.device)
            ((self(w[chosen]) - targets[chosen]).square().mean(0) @ weights).backward()
            adam.step(lr)

        replayed_step = replayed(step)
        for lr in _PEAK_LR * one_cycle(_STEPS, w.device):
            replayed_step(lr)
        self.requires_grad_(False)

    def forward(self, w: Tensor) -> Tensor:
        return self.layers((w - self.centre) / self.spread)

    def balance(self, score_weight: float) -> Tensor:
        """A factor for each output, under which all scores together weigh that much against
        all of the shape."""
        outputs = len(self.get_parameter("layers.4.bias"))
        factors = self.centre.new_full([outputs], (outputs - self.score_count) ** -0.5)
        factors[: self.score_count] = score_weight / self.score_count**0.5
        return factors
