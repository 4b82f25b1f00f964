"""The one error that a model file can cause."""

from collections.abc import Iterator
from contextlib import contextmanager

DAMAGED = "is truncated or damaged: copy or download it again"
STYLEGAN3 = "is a StyleGAN3 model; only StyleGAN2 models can be opened"


class PickleError(ValueError):
    """The file is not a usable model. The message says why, and reads after the file's name."""


@contextmanager
def failing_as(cause: str) -> Iterator[None]:
    """Around work on a file's own data, where any step can fail in any way."""
    try:
        yield
    except PickleError:
        raise
    except MemoryError as error:
        raise PickleError("does not fit in the free memory") from error
    except Exception as error:
        raise PickleError(cause.format(error=error)) from error
