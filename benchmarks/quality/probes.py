"""Kernel ridge regression, for judges that are taught from a few hundred labels."""

import torch
from torch import Tensor

_FOLDS = 10


def ridge(kernel: Tensor, targets: Tensor, known: Tensor, penalty: float) -> Tensor:
    """A weight for each example, such that `kernel @ weights` is near the `known` targets."""
    weights, gram = torch.zeros_like(targets), kernel[known][:, known]
    weights[known] = torch.linalg.solve(gram + penalty * torch.eye(len(gram)), targets[known])
    return weights


def unseen(
    kernel: Tensor, targets: Tensor, known: Tensor, penalty: float, numbers: Tensor
) -> Tensor:
    """Each example's output from a fit that saw no example of the same number."""
    outputs = torch.zeros_like(targets)
    for fold in range(_FOLDS):
        out = numbers % _FOLDS == fold
        outputs[out] = kernel[out] @ ridge(kernel, targets, known & ~out, penalty)
    return outputs


def agreement(name: str, said: Tensor, truth: Tensor) -> str:
    """Both are bool [N]."""
    found, false = int(said[truth].sum()), int(said[~truth].sum())
    return f"{name}: finds {found} of {int(truth.sum())}, wrongly {false} of {int((~truth).sum())}"
