"""How a run talks to its user: log lines, Ctrl-C, and commands to copy."""

import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

_LOGGERS = [logging.getLogger(name) for name in ("sketch_plugin", "torch_utils_ext")]


class _ScreenAndFile(logging.Handler):
    """A closed pipe, a full disk or a letter that the console lacks must not end a run."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        line, encoding = self.format(record), sys.stdout.encoding or "utf-8"
        with suppress(OSError):
            tqdm.write(line.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()  # Into a pipe or a job's log file, lines would wait for hours.
        with (
            suppress(OSError),
            self._path.open("a", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.write(line + "\n")


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Both packages' messages go to standard output and to that file."""
    handler = _ScreenAndFile(path)
    before = [(logger.level, logger.handlers) for logger in _LOGGERS]
    for logger in _LOGGERS:
        logger.setLevel(logging.INFO)
        logger.handlers = [*logger.handlers, handler]
    try:
        yield
    finally:
        for logger, (level, old_handlers) in zip(_LOGGERS, before, strict=True):
            logger.setLevel(level)
            logger.handlers = old_handlers


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C, or a scheduler's SIGTERM, only sets the event, so that the step can finish.

    A second Ctrl-C acts as usual. A second SIGTERM does not: a launcher may pass on its own.
    """
    asked = threading.Event()

    def note(number: int, _: object) -> None:
        asked.set()
        if number == signal.SIGINT:
            signal.signal(number, usual[signal.SIGINT])

    on_main_thread = threading.current_thread() is threading.main_thread()
    usual = {
        number: signal.signal(number, note)
        for number in (signal.SIGINT, signal.SIGTERM)
        if on_main_thread and signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield asked
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def command_line(*words: str | Path) -> str:
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote([str(word) for word in words])
