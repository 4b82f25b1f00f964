"""Scores samples against the user's sketches."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.descriptors import mirrored_edges
from sketch_plugin.matching.grouping import backing, grouped

# How much each description counts, where the model shows one centred object and in scenes.
OBJECT_WEIGHTS = {
    "boxed/fine edges": 2.0,
    "boxed/resnet": 1.0,
    "drawn/coarse edges": 1.0,
    "drawn/silhouette": 0.5,
}
SCENE_WEIGHTS = {
    "drawn/fine edges": 1.0,
    "drawn/resnet": 0.5,
    "drawn/ink": 0.75,
    "drawn/reach": 1.5,
}
POOR_LIKENESS = 0.83

_STATISTICS_SAMPLES = 8192
_NEAREST = 8
_ONE_SIDED = 0.1
_EXAMPLE_SHARE, _EXAMPLE_WEIGHT, _EXAMPLE_ROUNDS = 0.005, 3.0, 2
_SHAPE_AXES = 32


class Matcher:
    """Scores are in standard deviations above the bank's mean. There is one for each of a few
    groups of like sketches, so that unlike sketches are not averaged into something neither is."""

    turned: Tensor
    """[sketches]: whether it is matched mirrored, as the model has that shape only the other way."""

    likeness: Tensor
    """[sketches]: how like its nearest samples' strokes are, 1 at most. Unlike the scores, this is
    not relative to the bank, so it can tell that the model has nothing of the kind."""

    each_sketch: Tensor
    """[sketches, D]: directions for `project`."""

    masses: Tensor
    """[groups]: the share of samples that each should get."""

    def __init__(self, bank: Chunk, sketches: Chunk, mirrored: Chunk) -> None:
        self._weights = OBJECT_WEIGHTS if bank["alone"].float().mean() > 0.5 else SCENE_WEIGHTS
        known = {name: bank[name][:_STATISTICS_SAMPLES].float() for name in self._weights}
        self._means = {name: values.mean(0) for name, values in known.items()}
        parts = self._parts(known)
        samples = torch.cat(parts, 1)
        self._centre = samples.mean(0)

        edges = next(name for name in self._weights if name.endswith("fine edges"))
        self.turned = self._only_mirrored(samples, known[edges], sketches, mirrored)
        # In scenes, chance alone makes some matches look one-sided.
        self.turned &= self._weights is OBJECT_WEIGHTS
        sketches = {n: torch.where(self.turned[:, None], mirrored[n], sketches[n]) for n in known}
        self.likeness = (known[edges] @ sketches[edges].T).topk(_NEAREST, 0).values.mean(0)
        samples -= self._centre

        def standardised(directions: Tensor) -> Tensor:
            return directions / (samples @ directions.T).std(0).clamp(min=1e-6)[:, None]

        # Each description gets the say that its weight gives it, however much its cosines spread.
        triples = zip(self._parts(sketches), parts, self._weights.values(), strict=True)
        scaled = [q * weight / ((x @ q.T).std(0)[:, None] + 1e-6) for q, x, weight in triples]
        self.each_sketch = standardised(torch.cat(scaled, 1))
        mixtures, self.masses = grouped(samples @ self.each_sketch.T)
        self._directions = standardised(mixtures @ self.each_sketch)
        # The best matches show how this model draws the thing, free of the user's own hand.
        count = max(int(len(samples) * _EXAMPLE_SHARE), _NEAREST)
        for _ in range(_EXAMPLE_ROUNDS):
            best = (samples @ self._directions.T).topk(count, 0).indices
            examples = standardised(samples[best].mean(0))
            self._directions = standardised(self._directions + _EXAMPLE_WEIGHT * examples)

        _, spreads, axes = torch.svd_lowrank(samples, _SHAPE_AXES)
        axes = axes * (spreads + 1e-6).rsqrt()
        self._shape_axes = axes / ((samples @ axes).std() + 1e-6)

    def _only_mirrored(
        self, samples: Tensor, edges: Tensor, drawn: Chunk, mirrored: Chunk
    ) -> Tensor:
        """Where the mirrored sketch matches better, and those matches have no mirror images in the
        bank. A model that can face both ways never meets the second test."""
        plain, other = (samples @ torch.cat(self._parts(s), 1).T for s in (drawn, mirrored))
        nearest = other.topk(_NEAREST, 0)
        rows, places = nearest.indices.unique(return_inverse=True)
        mean = edges.mean(0)
        centred = F.normalize(edges - mean)
        neighbour = (centred @ centred[rows].T).topk(2, 0).values[1]
        reflection = (centred @ F.normalize(mirrored_edges(edges[rows]) - mean).T).amax(0)
        one_sided = (neighbour - reflection)[places].mean(0) > _ONE_SIDED
        turned = one_sided & (nearest.values.mean(0) > plain.topk(_NEAREST, 0).values.mean(0))
        # Badly drawn trousers can pass for a mirrored boot; the other sketches know better.
        best = torch.where(turned, other, plain)
        return turned & (backing(other, best) >= backing(plain, best))

    def _parts(self, described: Chunk) -> list[Tensor]:
        return [
            F.normalize(described[name].float() - self._means[name]) * weight**0.5
            for name, weight in self._weights.items()
        ]

    def project(self, described: Chunk, directions: Tensor) -> Tensor:
        """[N, K] for directions [K, D], a slice of the samples at a time."""
        slices = zip(*(described[name].split(1024) for name in self._weights), strict=True)
        chunks = (dict(zip(self._weights, values, strict=True)) for values in slices)
        embedded = (torch.cat(self._parts(chunk), 1) - self._centre for chunk in chunks)
        return torch.cat([samples @ directions.T for samples in embedded])

    def __call__(self, described: Chunk) -> tuple[Tensor, Tensor]:
        """Scores [N, groups], and each sample's place [N, 32] on the bank's main axes of shape."""
        both = self.project(described, torch.cat([self._directions, self._shape_axes.T]))
        return both[:, : len(self.masses)], both[:, len(self.masses) :]
