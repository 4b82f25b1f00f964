"""What a model file may claim. Each limit is checked before the memory is taken."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from torch_utils_ext.pickles.errors import PickleError

# NVIDIA's largest StyleGAN2 is a file of 0.4 GB: 1,024 px, with 33 million values in the generator.
MAX_FILE_BYTES = 8 * 10**9
MAX_NETWORK_VALUES = 500_000_000
MAX_RESOLUTION = 8192
MAX_ENTRIES = 100_000
# The XML of MobileStyleGAN's synthesis has 0.4 MB.
MAX_GRAPH_BYTES = 8 * 10**6

Entry = TypeVar("Entry")


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise PickleError(f"is too large, at {amount:,} {unit}; the limit is {limit:,}")


def listed(entries: Iterable[Entry]) -> list[Entry]:
    """A pickle can name one part many times, so a small file can unfold without end."""
    first = list(islice(entries, MAX_ENTRIES + 1))
    if len(first) > MAX_ENTRIES:
        raise PickleError(f"is too large, at more than {MAX_ENTRIES:,} tensors or layers")
    return first
