"""What a set of sketches asks for, as scores of samples."""

from collections.abc import Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.grouping import grouped
from sketch_plugin.matching.linear import principal_axes
from sketch_plugin.matching.protocol import Matcher
from sketch_plugin.matching.selection import MOST_MATCHED, spread_sample
from sketch_plugin.sketches import Drawing

_SHAPE_AXES, _STATISTICS_SAMPLES = 32, 4096
# A match has this share of the best score, and falls short of it by no more than this.
_CUT, _SLACK = 0.8, 8.0
# The share of the best score that strength 1 asks for beyond strength 0.
_CUT_RANGE = 0.4
# Of a sketch that is left out: its strokes' length in widths of the frame, or its likeness.
_LEAST_STROKES, _STRAY_LIKENESS = 0.1, -1.5
# Unless another is this like the model, they stand or fall together.
_FOUND_LIKENESS = 0.5
_BEST_SHARE = 0.01


def typical_likeness(likeness: Tensor) -> Tensor:
    """[K] from [N, K]. Each sketch's best quarter counts, since other sketches have the rest."""
    return likeness.quantile(0.75, 0)


def _length(drawing: Drawing) -> float:
    return float(torch.from_numpy(drawing.segments).diff(dim=1).norm(dim=2).sum())


class Target:
    """Scores are in standard deviations above the bank's mean. There is one for each of a few
    groups of like sketches, so that unlike sketches are not averaged into something neither is."""

    each_sketch: Tensor
    """[sketches, D]: times `points`, each sketch's own scores."""

    reachable: Tensor
    """[sketches]: the likeness of its best matches."""

    slight: Tensor
    """[sketches]: whether it is hardly more than a dot."""

    left_out: Tensor
    """[sketches]: slight, or nothing like any sample while other sketches are."""

    masses: Tensor
    """[groups]: the share of samples that each should get."""

    def __init__(self, matcher: Matcher, points: Tensor, drawings: Sequence[Drawing]) -> None:
        self.drawings = spread_sample(list(drawings), MOST_MATCHED)
        self.query = query = matcher.query(self.drawings)
        self._known = points[:_STATISTICS_SAMPLES]
        scores = self._known @ query.directions.T
        self.each_sketch = query.directions / (scores.std(0)[:, None] + 1e-9)

        best = scores.topk(max(int(len(scores) * _BEST_SHARE), 4), 0).indices
        self.reachable = typical_likeness(query.likeness(self._known).gather(0, best))
        self.slight = torch.tensor([_length(drawing) < _LEAST_STROKES for drawing in self.drawings])
        any_found = (self.reachable[~self.slight] >= _FOUND_LIKENESS).any()
        self.left_out = self.slight | (any_found & (self.reachable < _STRAY_LIKENESS))
        self.left_out &= not self.left_out.all()
        kept = ~self.left_out

        mixtures, self.masses = grouped(scores[:, kept])
        pooled = F.normalize(mixtures / (scores.std(0)[kept] + 1e-9), p=1) @ query.directions[kept]
        spreads = (self._known @ pooled.T).std(0) + 1e-9
        self._directions, self._slack = pooled / spreads[:, None], _SLACK / spreads

    def scores(self, points: Tensor) -> Tensor:
        """[N, groups]."""
        return (points - self._known.mean(0)) @ self._directions.T

    def nearest_sketch(self, points: Tensor) -> Tensor:
        """[N]: each one's score by the one sketch that it is most like."""
        return ((points - self._known.mean(0)) @ self.each_sketch[~self.left_out].T).amax(1)

    def shapes(self, points: Tensor) -> Tensor:
        """[N, 32]: each sample's place on the bank's main axes."""
        return (points - self._known.mean(0)) @ self._shape_axes

    @cached_property
    def _shape_axes(self) -> Tensor:
        axes, variances = principal_axes(self._known - self._known.mean(0), _SHAPE_AXES)
        return axes * variances**-0.25 / variances.sqrt().mean().sqrt()

    def cuts(self, best: Tensor, strength: float) -> Tensor:
        """[groups]: the score that a match needs, given the `best` in the bank.

        It hangs from the top, not on a fixed share: a common shape keeps all its variety, and
        where a few samples stand far out, the rest are something else. The slack binds on a
        layout, whose scores fall away so fast that most of the bank lies near the best.
        """
        margin = torch.minimum((1 - _CUT) * best, self._slack)
        return best - margin * (1 - _CUT_RANGE * (strength - 0.5) / (1 - _CUT))
