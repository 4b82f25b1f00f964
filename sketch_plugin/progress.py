"""Progress bars: on a terminal, and never in a log, which they would flood."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

ALWAYS_SHOWN = "SKETCHGAN_PROGRESS"
"""Set to 1 by a parent, such as the studio, that reads the bars from a pipe."""


_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """`check` is called whenever a bar of this thread advances, and may raise to stop the work."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def allow_stop() -> None:
    """For slow work that shows no bar."""
    _check.get()()


class _Bar(tqdm):  # type: ignore[type-arg]  # generic only in its stubs
    def update(self, n: float = 1) -> bool | None:
        allow_stop()
        return super().update(n)


def progress_bar(
    items: Iterable[Any] | None = None, *arguments: Any, hidden: bool = False, **options: Any
) -> "tqdm[Any]":
    """Takes tqdm's arguments."""
    unless_terminal = False if os.environ.get(ALWAYS_SHOWN) == "1" else None
    options["disable"] = hidden or unless_terminal
    return _Bar(items, *arguments, **options)
