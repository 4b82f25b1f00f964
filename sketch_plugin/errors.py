"""The errors that users see as one line, with no traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

import click

# Only torch's CUDA allocator has a class for this. Its CPU allocator, C++, cuBLAS, cuDNN and
# OpenCV say it in words.
_NO_MEMORY = re.compile(
    "out of memory|can't allocate memory|not enough memory|bad_alloc|bad allocation"
    "|ALLOC_FAILED|ALLOCATION_FAILED|Insufficient memory"
)


class UserError(click.ClickException):
    """Something the user can put right. The message names the file or option and the cause."""


class BadInput(Exception):
    """What is wrong with a file, and the fix. `blaming` adds the file's name."""

    path: PurePath | None = None


class BlankDrawing(BadInput):
    def __init__(self) -> None:
        super().__init__("is blank, or its strokes are too faint to find; remove or redraw it")


@contextmanager
def blaming(path: PurePath) -> Iterator[None]:
    """Turn a failure to read `path` into one line that names it."""
    try:
        yield
    except BadInput as error:
        error.path = path
        raise UserError(" ".join(f"{path}: {error}".splitlines())) from error
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}; check the path") from error


def is_out_of_memory(error: BaseException) -> bool:
    worded = not isinstance(error, UserError) and _NO_MEMORY.search(str(error))
    return (
        bool(worded) or type(error).__name__ == "OutOfMemoryError" or isinstance(error, MemoryError)
    )


@contextmanager
def reported_plainly(memory_advice: str = "free some, or ask for less at once") -> Iterator[None]:
    """A full disk, a missing permission or too little memory is no bug, and needs no traceback."""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly on this one
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise UserError(f"{place}{error.strerror or error}") from error
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        owner = "GPU" if re.search("CUDA|CUBLAS|CUDNN|MPS", str(error)) else "machine"
        raise UserError(f"the {owner} is out of memory: {memory_advice}") from error
