"""The error that users see as one line, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


class UserError(click.ClickException):
    """Something the user can put right. The message names the file or option and the cause."""


@contextmanager
def reported_plainly() -> Iterator[None]:
    """A full disk or a missing permission is no bug of ours, and needs no traceback."""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly on this one
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise UserError(f"{place}{error.strerror or error}") from error
