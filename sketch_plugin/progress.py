"""Progress bars: on a terminal, and never in a log, which they would flood."""

import os
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

ALWAYS_SHOWN = "SKETCHGAN_PROGRESS"
"""Set to 1 by a parent, such as the studio, that reads the bars from a pipe."""


def progress_bar(
    items: Iterable[Any] | None = None, *arguments: Any, hidden: bool = False, **options: Any
) -> "tqdm[Any]":
    """Takes tqdm's arguments."""
    unless_terminal = False if os.environ.get(ALWAYS_SHOWN) == "1" else None
    options["disable"] = hidden or unless_terminal
    return tqdm(items, *arguments, **options)
