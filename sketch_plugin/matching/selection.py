"""Which of the user's sketches are compared, when there are thousands."""

from typing import Any, TypeVar

from torch import Tensor

# Grouping compares every pair, and this many say all that more would.
_MOST_SKETCHES = 2048

Sketches = TypeVar("Sketches", Tensor, list[Any])


def spread_sample(sketches: Sketches) -> Sketches:
    """All of them, or an evenly spaced few."""
    return sketches[:: -(-len(sketches) // _MOST_SKETCHES)]
