"""Which of the user's sketches are compared, when there are thousands."""

from typing import Any, TypeVar

from torch import Tensor

# This many say all that more would. Matching runs a network on each, several times.
MOST_COMPARED, MOST_MATCHED = 2048, 256

Sketches = TypeVar("Sketches", Tensor, list[Any])


def spread_sample(sketches: Sketches, most: int = MOST_COMPARED) -> Sketches:
    """All of them, or an evenly spaced few."""
    return sketches[:: max(-(-len(sketches) // most), 1)]
