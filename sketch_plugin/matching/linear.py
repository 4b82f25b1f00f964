"""The two least-squares tools that matching is built from. Neither fits an intercept."""

import torch
from torch import Tensor


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The map [C, D] from [..., C] to [..., D]. `penalty` is relative to the inputs' energy."""
    x, y = inputs.flatten(0, -2), targets.flatten(0, -2)
    few_rows = len(x) < x.shape[1]
    gram = x @ x.T if few_rows else x.T @ x
    gram.diagonal().add_(penalty * gram.diagonal().mean() + 1e-12)
    return x.T @ torch.linalg.solve(gram, y) if few_rows else torch.linalg.solve(gram, x.T @ y)


def principal_axes(centred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Unit axes [C, count or fewer] of [..., C], the widest first, and their variances."""
    x = centred.flatten(0, -2)
    few_rows = len(x) < x.shape[1]
    variances, axes = torch.linalg.eigh((x @ x.T if few_rows else x.T @ x).double() / len(x))
    count = min(count, len(x) - 1)
    variances, axes = variances.flip(0)[:count].float(), axes.flip(1)[:, :count].float()
    variances = variances.clamp(min=1e-6 * float(variances[0]) + 1e-12)
    return x.T @ axes / (variances * len(x)).sqrt() if few_rows else axes, variances
