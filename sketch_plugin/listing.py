"""The files in a folder or zip, read within the limit on size."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sketch_plugin import limits
from sketch_plugin.errors import BadInput, UserError


def read_file(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    return path.read_bytes()


def spare_inputs(inputs: Iterable[Path], outputs: Iterable[Path], option: str) -> None:
    """Refuses an output that is one of the inputs, or lies in an input folder."""
    given = {path.resolve() for path in inputs}
    for output in outputs:
        if given & {output.resolve(), *output.resolve().parents}:
            raise UserError(f"{output}: is among the inputs; choose another {option}")


def _check_size(size: int) -> None:
    limits.require_at_most(size, limits.FILE_BYTES, "bytes", "use a smaller file")


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


class Folder:
    """`names` are relative, with forward slashes. Hidden files and run directories are left out."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.names: list[str] = []
        for folder, inner, files in os.walk(path):
            place = Path(folder).relative_to(path).parts
            # With --outdir inside the folder, an earlier run's pictures would pass for input.
            if "training_options.json" in files:
                inner.clear()
            else:
                inner[:] = [name for name in inner if not _is_hidden(name)]
                self.names += ["/".join([*place, name]) for name in files if not _is_hidden(name)]

    def read(self, name: str) -> bytes:
        return read_file(self._path / name)


class Zip:
    """Like `Folder`. Threads may read at once."""

    def __init__(self, path: Path) -> None:
        with path.open("rb"), _unzipping():  # A missing file is not a damaged one.
            self._archive = zipfile.ZipFile(path)
        self._members = {
            member.filename.replace("\\", "/").lstrip("/").removeprefix("./"): member
            for member in self._archive.infolist()
        }
        self.names = [
            name
            for name in self._members
            if not name.endswith("/") and not any(map(_is_hidden, name.split("/")))
        ]
        self.close = self._archive.close

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def read(self, name: str) -> bytes:
        member = self._members[name]
        _check_size(member.file_size)
        # zipfile expands the other kinds without bound, whatever size is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput("the zip has an unusual compression; unpack it, or zip it with Deflate")
        # Reading no more than the declared size holds a zip to the size that was checked.
        with _unzipping(), self._archive.open(member) as stream:
            return stream.read(member.file_size)


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    # RuntimeError stands for a password, and OSError for an offset outside the file.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise BadInput("the zip is damaged or has a password; zip the files again") from error
