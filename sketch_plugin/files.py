"""Writes that leave either the old file or the whole new one."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# A writer that has been silent for this long is dead.
_ABANDONED_S = 3600
_COPIED_BYTES = 1 << 20


def partial_path(folder: Path) -> Path:
    """A hidden name for something that is not whole yet."""
    # Not `tempfile`: its files are private to their owner, whatever the umask says.
    return folder / f".{uuid.uuid4().hex}.partial"


def remove_partials(folder: Path, older_than_s: float = _ABANDONED_S) -> None:
    """Clears away what killed writers left there."""
    for partial in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError):
            if not older_than_s or time.time() - partial.stat().st_mtime > older_than_s:
                (shutil.rmtree if partial.is_dir() else os.unlink)(partial)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only if the block finishes. Its errors name `path`."""
    partial = partial_path(path.parent)
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except (OSError, RuntimeError) as error:
        # torch.save meets a full disk, and then fails anew as it tidies up.
        cause = error if isinstance(error, OSError) else error.__context__
        if isinstance(cause, OSError) and cause.errno and cause.filename in (None, str(partial)):
            raise OSError(cause.errno, cause.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_writer(path) as file:
        file.write(data)


def copy_atomically(source: Path, path: Path) -> None:
    with source.open("rb") as original, atomic_writer(path) as file:
        shutil.copyfileobj(original, file, _COPIED_BYTES)
