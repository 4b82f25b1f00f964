"""Manifold projection: each code becomes the closest blend of its nearest training codes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.faces.settings import NEIGHBOURS

_RIDGE = 1e-3  # of the trace: guards against neighbours that coincide


def nearest(codes: Tensor, bank: Tensor, count: int, own: Tensor | None = None) -> Tensor:
    """Indices [N, 5, K] into a bank [M, 5, D], for codes [N, 5, D]. Rows `own` [N] are left out."""
    closeness = 2 * torch.einsum("npd,mpd->npm", codes, bank) - bank.norm(dim=2).square().T
    if own is not None:
        closeness.scatter_(2, own[:, None, None].expand(-1, codes.shape[1], 1), -torch.inf)
    return closeness.topk(min(count, len(bank) - (own is not None))).indices


def gathered(bank: Tensor, indices: Tensor) -> Tensor:
    """[N, 5, K, D]."""
    return bank[indices, torch.arange(bank.shape[1], device=bank.device)[:, None]]


def blend_weights(codes: Tensor, neighbours: Tensor) -> Tensor:
    """[N, 5, K], summing to 1, as in locally linear embedding. They may be negative."""
    offsets = codes[:, :, None] - neighbours
    gram = offsets @ offsets.mT
    trace = gram.diagonal(dim1=-2, dim2=-1).sum(-1).clamp(min=1e-12)[..., None, None]
    count = gram.shape[-1]
    ridge = _RIDGE * torch.eye(count, device=gram.device)
    rows = torch.cat([gram / trace + ridge, torch.ones_like(gram[..., :1])], -1)
    # Gauss-Jordan, which needs no pivoting on a positive definite matrix. torch's solvers may
    # wait for the device, and a training step that does cannot be recorded as a CUDA graph.
    for k in range(count):
        pivot = rows[..., k : k + 1, :] / rows[..., k : k + 1, k : k + 1]
        rows = rows - rows[..., k : k + 1] * pivot
        rows[..., k : k + 1, :] = pivot
    return rows[..., -1] / rows[..., -1].sum(-1, keepdim=True)


def project(
    codes: Tensor, bank: Tensor, count: int = NEIGHBOURS, own: Tensor | None = None
) -> Tensor:
    """A blend lies nearer the mean than its parts do, which would give a blurred average face. So
    it is moved back out, as far as they are."""
    neighbours, mean = gathered(bank, nearest(codes, bank, count, own)), bank.mean(0)
    weights, offsets = blend_weights(codes, neighbours)[..., None], neighbours - mean[:, None]
    distance = (weights * offsets.norm(dim=3, keepdim=True)).sum(2).clamp(min=0)
    return mean + distance * F.normalize((weights * offsets).sum(2), dim=2)
