"""How alike two sets of feature vectors are."""

import torch
from torch import Tensor

_ROWS_AT_ONCE = 2048


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    """Between Gaussians fitted to [N, F] and [M, F]: FID's arithmetic, for any features."""
    real, fake = real.double(), fake.double()
    real_cov, fake_cov = real.T.cov(), fake.T.cov()
    # Symmetric matrices throughout, so that no square root can turn complex.
    values, vectors = torch.linalg.eigh(real_cov)
    root = vectors * values.clamp(min=0).sqrt()
    shared = torch.linalg.eigvalsh(root.T @ fake_cov @ root).clamp(min=0).sqrt().sum()
    shift = (real.mean(0) - fake.mean(0)).square().sum()
    return (shift + real_cov.trace() + fake_cov.trace() - 2 * shared).item()


def precision_recall(real: Tensor, fake: Tensor, neighbours: int = 3) -> tuple[float, float]:
    """Kynkäänniemi et al. (2019): the share of each set that lies within the other's manifold."""

    def covered(probes: Tensor, manifold: Tensor) -> float:
        nearest = (torch.cdist(rows, manifold) for rows in manifold.split(_ROWS_AT_ONCE))
        radii = torch.cat([rows.kthvalue(neighbours + 1).values for rows in nearest])
        inside = [(torch.cdist(r, manifold) <= radii).any(1) for r in probes.split(_ROWS_AT_ONCE)]
        return torch.cat(inside).float().mean().item()

    return covered(fake, real), covered(real, fake)
