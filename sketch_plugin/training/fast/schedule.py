"""The learning rate's course, for runs of a few hundred steps."""

import math

import torch
from torch import Tensor

_WARM_UP_SHARE = 0.15


def one_cycle(steps: int, device: torch.device) -> Tensor:
    """For each step: up in a line to 1, then down a half cosine."""
    place = (torch.arange(steps, device=device) + 0.5) / steps
    cooled = (place - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return torch.where(cooled < 0, place / _WARM_UP_SHARE, (1 + (math.pi * cooled).cos()) / 2)
