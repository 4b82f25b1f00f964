"""How a run talks to its user: log lines, Ctrl-C, and commands to copy."""

import logging
import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

_LOGGERS = [logging.getLogger(name) for name in ("sketch_plugin", "torch_utils_ext")]


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record))


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Both packages' messages go to standard output and to that file."""
    handlers = [_AboveProgressBar(), logging.FileHandler(path, encoding="utf-8")]
    before = [(logger.level, logger.handlers) for logger in _LOGGERS]
    for logger in _LOGGERS:
        logger.setLevel(logging.INFO)
        logger.handlers = [*logger.handlers, *handlers]
    try:
        yield
    finally:
        for logger, (level, old_handlers) in zip(_LOGGERS, before, strict=True):
            logger.setLevel(level)
            logger.handlers = old_handlers
        for handler in handlers:
            handler.close()


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C, or a scheduler's SIGTERM, only sets the event, so that the step can finish.

    A second one acts as usual.
    """
    asked = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        asked.set()
        restore()

    numbers = [signal.SIGINT, signal.SIGTERM] if on_main_thread else []
    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield asked
    finally:
        restore()


def command_line(*words: str | Path) -> str:
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote([str(word) for word in words])
