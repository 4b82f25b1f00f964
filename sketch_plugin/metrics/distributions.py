"""How alike two sets of feature vectors are. No set is copied whole."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.metrics.libraries import imported

_VALUES_AT_ONCE = 1 << 24
_KID_SUBSETS, _KID_SUBSET_SIZE = 100, 1000


def _gaussian(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and a factor R of the covariance R.T @ R with as few rows as it can have."""
    count, width = features.shape
    parts = features.split(max(_VALUES_AT_ONCE // 4 // width, 1))
    mean = torch.stack([part.sum(0, dtype=torch.float64) for part in parts]).sum(0) / count
    if count <= width:
        return mean, (features - mean) / (count - 1) ** 0.5
    covariance = mean.new_zeros(width, width)
    for part in parts:
        centred = part - mean
        covariance.addmm_(centred.T, centred, alpha=1 / (count - 1))
    factor, singular = torch.linalg.cholesky_ex(covariance)
    if singular:  # A feature that never varies is enough.
        values, vectors = torch.linalg.eigh(covariance)
        factor = vectors * values.clamp(min=0).sqrt()
    return mean, factor.T


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    """Between Gaussians fitted to [N, F] and [M, F]: FID's arithmetic, for any features.

    The result is clean-fid's, whose own function fails on scipy 1.18. This one takes the square
    root of a symmetric matrix, which is quicker and cannot turn complex.
    """
    (mean, factor), (other_mean, other_factor) = map(_gaussian, sorted([real, fake], key=len))
    product = factor @ other_factor.T
    shared = torch.linalg.eigvalsh(product @ product.T).clamp(min=0).sqrt().sum()
    spreads = factor.square().sum() + other_factor.square().sum()
    return ((mean - other_mean).square().sum() + spreads - 2 * shared).item()


def kernel_distance(real: Tensor, fake: Tensor, seed: int = 0) -> float:
    """KID's arithmetic, by clean-fid: the mean over 100 random subsets of up to 1,000."""
    fid = imported("cleanfid.fid", "kid")
    every_subset_is_whole = len(real) == len(fake) <= _KID_SUBSET_SIZE
    subsets = 1 if every_subset_is_whole else _KID_SUBSETS
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        return fid.kernel_distance(
            real.cpu().numpy(), fake.cpu().numpy(), subsets, _KID_SUBSET_SIZE
        )
    finally:
        np.random.set_state(before)


def _squared_distances(probes: Tensor, points: Tensor) -> Iterator[Tensor]:
    """A few rows at a time. `cdist` would copy all the points for each."""
    lengths = torch.linalg.vector_norm(points, dim=1).square()
    for rows in probes.split(max(_VALUES_AT_ONCE // len(points), 1)):
        own = torch.linalg.vector_norm(rows, dim=1, keepdim=True).square()
        yield torch.addmm(lengths, rows, points.T, alpha=-2).add_(own)


def _squared_radii(points: Tensor, neighbours: int) -> Tensor:
    rows = _squared_distances(points, points)
    return torch.cat([part.topk(neighbours + 1, largest=False).values[:, -1] for part in rows])


def precision_recall(real: Tensor, fake: Tensor, neighbours: int = 3) -> tuple[float, float]:
    """Kynkäänniemi et al. (2019): the share of each set that lies within the other's manifold."""
    real_radii, fake_radii = _squared_radii(real, neighbours), _squared_radii(fake, neighbours)
    precise, recalled, done = [], torch.zeros_like(real_radii, dtype=torch.bool), 0
    for rows in _squared_distances(fake, real):
        precise.append((rows <= real_radii).any(1))
        recalled |= (rows <= fake_radii[done : done + len(rows), None]).any(0)
        done += len(rows)
    return torch.cat(precise).float().mean().item(), recalled.float().mean().item()


def coverage(real: Tensor, fake: Tensor, neighbours: int = 5) -> float:
    """Naeem et al. (2020): the share of real points with a fake among their neighbours.

    A few stray fakes can lift recall, since their neighbourhoods are vast. They cannot lift this.
    """
    nearest_fake = torch.cat([rows.amin(1) for rows in _squared_distances(real, fake)])
    return (nearest_fake <= _squared_radii(real, neighbours)).float().mean().item()
