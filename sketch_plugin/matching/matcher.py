"""Scores samples against the user's sketches."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.cache import Chunk

# How much each description counts where the model shows one centred object, and in scenes.
WEIGHTS = {
    "drawn/coarse edges": (1.0, 1.0),
    "drawn/fine edges": (0.0, 1.0),
    "drawn/silhouette": (0.0, 2.0),
    "drawn/resnet early": (0.0, 1.0),
    "drawn/resnet late": (1.0, 1.0),
    "boxed/fine edges": (1.5, 0.0),
    "boxed/resnet early": (1.0, 0.0),
    "boxed/resnet late": (1.0, 0.0),
}
_STATISTICS_SAMPLES = 4096
_SHAPE_AXES = 32
_MOST_GROUPS = 16
_EXAMPLE_SHARE, _EXAMPLE_WEIGHT = 0.005, 1.0
_AGREEMENT_FLOOR = 0.0


class Matcher:
    """Scores are in standard deviations above the bank's mean. There is one for each of a few
    groups of like sketches, so that unlike sketches are not averaged into something neither is."""

    def __init__(self, bank: Chunk, sketches: Chunk) -> None:
        alone = bank["alone"].float().mean().item()
        self._weights = {name: alone * a + (1 - alone) * b for name, (a, b) in WEIGHTS.items()}
        known = {name: bank[name][:_STATISTICS_SAMPLES].float() for name in WEIGHTS}
        self._means = {name: values.mean(0) for name, values in known.items()}
        parts = self._parts(known)
        samples = torch.cat(parts, 1)
        self._centre = samples.mean(0)
        samples -= self._centre

        def standardised(directions: Tensor) -> Tensor:
            return directions / (samples @ directions.T).std(0).clamp(min=1e-6)[:, None]

        # Each description gets an equal say, however much its cosines spread.
        pairs = zip(self._parts(sketches), parts, self._weights.values(), strict=True)
        scaled = [q * weight / ((x @ q.T).std(0)[:, None] + 1e-6) for q, x, weight in pairs]
        self.each_sketch = standardised(torch.cat(scaled, 1))

        directions, self.masses = _grouped(self.each_sketch, samples @ self.each_sketch.T)
        directions = standardised(directions)
        # The best matches show how this model draws the thing, free of the user's own hand.
        best = (samples @ directions.T).topk(max(int(len(samples) * _EXAMPLE_SHARE), 4), 0).indices
        self._directions = standardised(
            directions + _EXAMPLE_WEIGHT * standardised(samples[best].mean(0))
        )

        _, spreads, axes = torch.svd_lowrank(samples, _SHAPE_AXES)
        axes = axes * (spreads + 1e-6).rsqrt()
        self._shape_axes = axes / ((samples @ axes).std() + 1e-6)

    def _parts(self, described: Chunk) -> list[Tensor]:
        return [
            F.normalize(described[name].float() - self._means[name]) * weight**0.5
            for name, weight in self._weights.items()
        ]

    def project(self, described: Chunk, directions: Tensor) -> Tensor:
        """[N, K] for directions [K, D], a slice of the samples at a time."""
        slices = zip(*(described[name].split(1024) for name in WEIGHTS), strict=True)
        embedded = (torch.cat(self._parts(dict(zip(WEIGHTS, s, strict=True))), 1) for s in slices)
        return torch.cat([(samples - self._centre) @ directions.T for samples in embedded])

    def __call__(self, described: Chunk) -> tuple[Tensor, Tensor]:
        """Scores [N, groups], and each sample's place [N, 32] on the bank's main axes of shape."""
        both = self.project(described, torch.cat([self._directions, self._shape_axes.T]))
        return both[:, : len(self.masses)], both[:, len(self.masses) :]


def _grouped(directions: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each sketch borrows from those that rank the bank alike, which cancels one hand's slips.

    Returns a few of the results, far apart, and the share of samples that each should get.
    """
    agreement = scores.T @ scores / len(scores)
    support = (agreement - _AGREEMENT_FLOOR).clamp(min=0) + 1e-6 * torch.eye(len(agreement))
    directions, scores = support @ directions, F.normalize(scores @ support, dim=0)
    likeness = scores.T @ scores
    leaders = [int(support.sum(1).argmax())]
    while len(leaders) < _MOST_GROUPS:
        nearest, outsider = likeness[leaders].amax(0).min(0)
        if nearest > 0.95 or outsider in leaders:
            break
        leaders.append(int(outsider))
    members = F.one_hot(likeness[leaders].argmax(0), len(leaders)).T * support.sum(1)
    return members @ directions, members.sum(1) / members.sum()
