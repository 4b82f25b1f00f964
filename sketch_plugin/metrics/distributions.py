"""How alike two sets of feature vectors are."""

from collections.abc import Iterator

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


def _distances(probes: Tensor, points: Tensor) -> Iterator[Tensor]:
    return (torch.cdist(rows, points) for rows in probes.split(_ROWS_AT_ONCE))


def _radii(points: Tensor, neighbours: int) -> Tensor:
    return torch.cat([rows.kthvalue(neighbours + 1).values for rows in _distances(points, points)])


def precision_recall(real: Tensor, fake: Tensor, neighbours: int = 3) -> tuple[float, float]:
    """Kynkäänniemi et al. (2019): the share of each set that lies within the other's manifold."""

    def covered(probes: Tensor, manifold: Tensor) -> float:
        radii = _radii(manifold, neighbours)
        inside = [(rows <= radii).any(1) for rows in _distances(probes, manifold)]
        return torch.cat(inside).float().mean().item()

    return covered(fake, real), covered(real, fake)


def coverage(real: Tensor, fake: Tensor, neighbours: int = 5) -> float:
    """Naeem et al. (2020): the share of real points with a fake among their neighbours.

    A few stray fakes can lift recall, since their neighbourhoods are vast. They cannot lift this.
    """
    nearest_fake = torch.cat([rows.amin(1) for rows in _distances(real, fake)])
    return (nearest_fake <= _radii(real, neighbours)).float().mean().item()
