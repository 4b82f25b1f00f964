"""Scores samples against the user's sketches."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.descriptors import mirrored_edges
from sketch_plugin.matching.grouping import backing, grouped


@dataclass(frozen=True)
class Recipe:
    weights: dict[str, float]
    """How much each description counts."""
    whitening: float
    """From 0 to 1: how far the bank's main variations are played down beside its lesser ones."""
    cut: float
    """The share of the best score that a match needs. Whitening lengthens the scores' tail."""
    example_rounds: int
    may_mirror: bool


# For a model of one centred object, where a drawing's proportions are not to be trusted.
OBJECTS = Recipe(
    {"boxed/fine edges": 2, "boxed/resnet": 1, "drawn/coarse edges": 1, "drawn/silhouette": 0.5},
    whitening=0.1,
    cut=0.79,
    example_rounds=2,
    may_mirror=True,
)
# For scenes, where place and size would drown the rest, and chance makes matches look one-sided.
SCENES = Recipe(
    {"drawn/fine edges": 1, "drawn/resnet": 0.5, "drawn/ink": 0.5, "drawn/reach": 1},
    whitening=0.5,
    cut=0.6,
    example_rounds=0,
    may_mirror=False,
)
POOR_LIKENESS = 0.83

_STATISTICS_SAMPLES = 8192
_NEAREST = 8
_ONE_SIDED = 0.1
_EXAMPLE_SHARE, _EXAMPLE_WEIGHT = 0.005, 3.0
_PART_AXES, _SHAPE_AXES = 96, 32


def _main_axes(centred: Tensor, count: int, whitening: float) -> Tensor:
    """[D, count], each divided by that power of its spread."""
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    spreads = (variances[-count:] / (variances[-1] + 1e-12)).clamp(min=0).sqrt()
    return axes[:, -count:] * (spreads + 0.03) ** -whitening


class Matcher:
    """Scores are in standard deviations above the bank's mean. There is one for each of a few
    groups of like sketches, so that unlike sketches are not averaged into something neither is."""

    turned: Tensor
    """[sketches]: whether it is matched mirrored, as the model has it only the other way."""

    likeness: Tensor
    """[sketches]: how like its nearest samples' strokes are, 1 at most. Unlike a score, it is
    not relative to the bank, so it can tell that the model has nothing of the kind."""

    each_sketch: Tensor
    """[sketches, D]: directions for `project`."""

    masses: Tensor
    """[groups]: the share of samples that each should get."""

    def __init__(self, bank: Chunk, sketches: Chunk, mirrored: Chunk) -> None:
        recipe = OBJECTS if bank["alone"].float().mean() > 0.5 else SCENES
        self._weights, self.cut = recipe.weights, recipe.cut
        known = {name: bank[name][:_STATISTICS_SAMPLES].float() for name in self._weights}
        self._means = {name: values.mean(0) for name, values in known.items()}
        self._axes = {
            name: _main_axes(F.normalize(values - self._means[name]), _PART_AXES, recipe.whitening)
            for name, values in known.items()
        }
        parts = self._parts(known)
        samples = torch.cat(parts, 1)
        self._centre = samples.mean(0)

        edges = next(name for name in self._weights if name.endswith("fine edges"))
        self.turned = torch.zeros(len(sketches[edges]), dtype=torch.bool)
        if recipe.may_mirror:
            self.turned = self._only_mirrored(samples, known[edges], sketches, mirrored)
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
        for _ in range(recipe.example_rounds):
            best = (samples @ self._directions.T).topk(count, 0).indices
            examples = standardised(samples[best].mean(0))
            self._directions = standardised(self._directions + _EXAMPLE_WEIGHT * examples)

        axes = _main_axes(samples, _SHAPE_AXES, whitening=0.5)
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
            F.normalize((described[name].float() - self._means[name]) @ self._axes[name])
            * weight**0.5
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
