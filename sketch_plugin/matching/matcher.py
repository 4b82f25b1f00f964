"""Scores samples against the user's sketches."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.descriptors import mirrored_edges
from sketch_plugin.matching.grouping import backing, grouped
from sketch_plugin.matching.index import Index
from sketch_plugin.pictures import to_signed

POOR_LIKENESS = 0.83

_NEAREST = 8
# How far below the best a match may score, in the units of `Index.directions`.
_SLACK = 4.0
# The share of the best score that strength 1 asks for beyond strength 0.
_CUT_RANGE = 0.4
_ONE_SIDED = 0.1
_EXAMPLE_SHARE, _EXAMPLE_WEIGHT = 0.005, 3.0


def both_ways(describe: Callable[[Tensor], Chunk], sketches: Tensor) -> tuple[Chunk, Chunk]:
    """What a `Matcher` takes: uint8 sketches [N, 1, S, S] described as drawn, and mirrored."""
    return describe(to_signed(sketches)), describe(to_signed(sketches.flip(3)))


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

    def __init__(self, index: Index, sketches: Chunk, mirrored: Chunk) -> None:
        self._index, self.project = index, index.project
        samples, standardised = index.samples, index.standardised
        self.turned = torch.zeros(len(sketches["alone"]), dtype=torch.bool)
        if index.recipe.may_mirror:
            self.turned = _only_mirrored(index, sketches, mirrored)
            sketches = {name: values.clone() for name, values in sketches.items()}
            for name, values in sketches.items():
                values[self.turned] = mirrored[name][self.turned]
        self.likeness = (index.edges @ sketches[index.edges_name].T).topk(_NEAREST, 0)[0].mean(0)
        directions = index.directions(sketches)
        self.each_sketch = standardised(directions)
        mixtures, self.masses = grouped(samples @ self.each_sketch.T)
        pooled = F.normalize(mixtures / index.spreads(directions), p=1) @ directions
        self._directions, self._slack = standardised(pooled), _SLACK / index.spreads(pooled)
        # The best matches show how this model draws the thing, free of the user's own hand.
        count = max(int(len(samples) * _EXAMPLE_SHARE), _NEAREST)
        for _ in range(index.recipe.example_rounds):
            best = (samples @ self._directions.T).topk(count, 0).indices
            examples = standardised(samples[best].mean(0))
            self._directions = standardised(self._directions + _EXAMPLE_WEIGHT * examples)

    def __call__(self, described: Chunk) -> tuple[Tensor, Tensor]:
        """Scores [N, groups], and each sample's place [N, 32] on the bank's main axes of shape."""
        both = self.project(described, torch.cat([self._directions, self._index.shape_directions]))
        return both[:, : len(self.masses)], both[:, len(self.masses) :]

    def cuts(self, best: Tensor, strength: float) -> Tensor:
        """[groups]: the score that a match needs, given the `best` in the bank.

        It hangs from the top, not on a fixed share: a common shape keeps all its variety, and
        where a few samples stand far out, the rest are something else. The slack binds on a
        layout at the edge of the model's range, which the merely likest samples would miss.
        """
        share = 1 - self._index.recipe.cut
        margin = torch.minimum(share * best, self._slack.to(best.device))
        return best - margin * (1 - _CUT_RANGE * (strength - 0.5) / share)


def _only_mirrored(index: Index, drawn: Chunk, mirrored: Chunk) -> Tensor:
    """Where the mirrored sketch matches better, and those matches have no mirror images in the
    bank. A model that can face both ways never meets the second test."""
    plain, other = index.cosines(drawn), index.cosines(mirrored)
    nearest = other.topk(_NEAREST, 0)
    rows, places = nearest.indices.unique(return_inverse=True)
    mean, centred = index.centred_edges
    neighbour = (centred @ centred[rows].T).topk(2, 0).values[1]
    reflection = (centred @ F.normalize(mirrored_edges(index.edges[rows]) - mean).T).amax(0)
    one_sided = (neighbour - reflection)[places].mean(0) > _ONE_SIDED
    turned = one_sided & (nearest.values.mean(0) > plain.topk(_NEAREST, 0).values.mean(0))
    # Badly drawn trousers can pass for a mirrored boot; the other sketches know better.
    best = torch.where(turned, other, plain)
    return turned & (backing(other, best) >= backing(plain, best))
