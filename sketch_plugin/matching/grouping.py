"""Sorts sketches into groups that ask for the same thing."""

import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_GROUPS = 16
_SAME_GROUP = 0.65
_TOP_SCORE, _AGREEMENT_FLOOR = 0.5, 0.1


def _tops(scores: Tensor) -> Tensor:
    """Only the top of a ranking counts: a shirt and trousers agree that neither is a shoe."""
    return F.normalize((scores - scores.mean(0) - _TOP_SCORE * scores.std(0)).clamp(min=0), dim=0)


def _support(tops: Tensor, other_tops: Tensor) -> Tensor:
    return (tops.T @ other_tops - _AGREEMENT_FLOOR).clamp(min=0)


def grouped(scores: Tensor) -> tuple[Tensor, Tensor]:
    """From each sketch's scores [samples, sketches] to how much of each sketch a
    group takes [groups, sketches], and the share of samples that each group should get.

    A sketch borrows from those that rank the bank alike, which cancels one drawing's slips. Its
    share grows with their number, so that one stray among many decides little.
    """
    tops = _tops(scores)
    support = _support(tops, tops) + 1e-6 * torch.eye(tops.shape[1])
    pooled = F.normalize(tops @ support, dim=0)
    likeness, weights = pooled.T @ pooled, support.sum(1).square()
    leaders = [int(weights.argmax())]
    while len(leaders) < _MOST_GROUPS:
        nearest, outsider = likeness[leaders].amax(0).min(0)
        if nearest > _SAME_GROUP or int(outsider) in leaders:
            break
        leaders.append(int(outsider))
    members = F.one_hot(likeness[leaders].argmax(0), len(leaders)).T * weights
    # The root, or two sketches that share a slip would outvote the others.
    return (members @ support).sqrt(), members.sum(1) / members.sum()
