"""Matches sketches against photos, which no generator made."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from sketch_plugin.matching.bank import MOST_EXAMPLES
from sketch_plugin.matching.drafts import reduced
from sketch_plugin.matching.protocol import Examples, Matcher
from sketch_plugin.pictures import to_levels


def photo_reader(
    matcher: Matcher, count: int, pictures: Callable[[Sequence[int]], Iterator[Tensor]]
) -> Callable[[Tensor], Tensor]:
    """Lets `matcher` learn from some of `count` photos, and returns what gives any one's point.

    `pictures` yields batches in [-1, 1] for a list of their numbers.
    """
    some = torch.linspace(0, count - 1, min(count, MOST_EXAMPLES)).round().long().tolist()
    matcher.learn(Examples(torch.cat([to_levels(reduced(p)).cpu() for p in pictures(some)])))
    return lambda photos: matcher.embed(matcher.describe(reduced(photos)))
