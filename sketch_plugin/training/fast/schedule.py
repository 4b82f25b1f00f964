"""The learning rate's course, for runs of a few hundred steps."""

import math

_WARM_UP_SHARE = 0.15


def one_cycle(step: int, steps: int) -> float:
    """Up in a line to 1, then down a half cosine. A function of the step, so it has no state."""
    place = (step + 0.5) / steps
    cooled = (place - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return place / _WARM_UP_SHARE if cooled < 0 else (1 + math.cos(math.pi * cooled)) / 2
