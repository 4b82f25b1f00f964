"""torch's fused AdamW kernel, called directly, and a course for its learning rate.

`torch.optim` imports the whole compiler stack on first use, which takes as long as a whole fit.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_WARM_UP_SHARE = 0.15


class Adam:
    def __init__(
        self, weights: Iterable[Tensor], betas: tuple[float, float], weight_decay: float = 0.0
    ) -> None:
        self.weights = [weight for weight in weights if weight.requires_grad]
        self._settings = {"beta1": betas[0], "beta2": betas[1], "weight_decay": weight_decay}
        self._state = {
            "squares": [torch.zeros_like(weight) for weight in self.weights],
            "steps": [weight.new_zeros([]) for weight in self.weights],
        }
        if betas[0]:
            self._state["means"] = [torch.zeros_like(weight) for weight in self.weights]

    @torch.no_grad()
    def step(self, lr: float | Tensor) -> None:
        """Applies the gradients and clears them. A weight with none is left out of this step.

        A replayed step needs `lr` as a tensor on the device, unless it is constant.
        """
        rows = zip(self.weights, *self._state.values(), strict=True)
        used = [(row[0].grad, *row) for row in rows if row[0].grad is not None]
        gradients, weights, squares, steps, *kept = map(list, zip(*used, strict=True))
        # With no momentum, the mean that the kernel reads and writes back is the gradient itself.
        means = kept[0] if kept else gradients
        torch._foreach_add_(steps, 1)
        tensors: tuple[list[Tensor], ...] = (weights, gradients, means, squares, [], steps)
        torch._fused_adamw_(
            *tensors, lr=lr, eps=1e-8, amsgrad=False, maximize=False, **self._settings
        )  # type: ignore[call-overload]
        for weight in weights:
            weight.grad = None

    def state_dict(self) -> dict[str, list[Tensor]]:
        return self._state

    def load_state_dict(self, state: dict[str, list[Tensor]]) -> None:
        for name, tensors in self._state.items():
            for tensor, saved in zip(tensors, state[name], strict=True):
                tensor.copy_(saved)


def one_cycle(steps: int, device: torch.device) -> Tensor:
    """For each of a few hundred steps: up in a line to 1, then down a half cosine."""
    place = (torch.arange(steps, device=device) + 0.5) / steps
    cooled = (place - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return torch.where(cooled < 0, place / _WARM_UP_SHARE, (1 + (math.pi * cooled).cos()) / 2)
