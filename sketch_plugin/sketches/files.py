"""Finds the sketch files among files, folders and zips."""

import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath

from sketch_plugin.errors import UserError

from . import limits
from .drawing import BadSketch

NDJSON_SUFFIXES = {".ndjson", ".jsonl"}
_SUFFIXES = NDJSON_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".svg"),
}
FORMAT_NAMES = "PNG, JPEG, WebP, GIF, BMP, TIFF, HEIC, AVIF, SVG or Quick, Draw! ndjson"


@dataclass(frozen=True)
class SketchFile:
    path: PurePath
    """For a member of a zip, the zip's path followed by the member's."""
    size_bytes: int
    read: Callable[[], bytes]


@contextmanager
def blaming(path: PurePath) -> Iterator[None]:
    """Turn a failure to read `path` into one line that names it."""
    try:
        yield
    except BadSketch as error:
        raise UserError(" ".join(f"{path}: {error}".splitlines())) from error
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}; check the path") from error


def find_files(path: Path, open_zips: ExitStack) -> list[SketchFile]:
    with blaming(path):
        if path.is_dir():
            members = (file for file in path.rglob("*") if _is_sketch(file.relative_to(path)))
            # With --outdir inside the folder, an earlier run's pictures would pass for sketches.
            runs = {marker.parent for marker in path.rglob("training_options.json")}
            mine = (file for file in members if runs.isdisjoint(file.parents))
            files = [_on_disk(file) for file in mine if not file.is_dir()]
        elif path.suffix.lower() == ".zip":
            files = _in_zip(path, open_zips)
        else:
            files = [_on_disk(path)]
        if not files:
            raise BadSketch(f"holds no sketches; add {FORMAT_NAMES} files")
        limits.require_at_most(len(files), limits.SKETCHES, "sketches", "use fewer")
    return sorted(files, key=lambda file: (_natural_order(file.path), file.path.parts))


def _on_disk(path: Path) -> SketchFile:
    with blaming(path):
        return SketchFile(path, path.stat().st_size, path.read_bytes)


def _in_zip(path: Path, open_zips: ExitStack) -> list[SketchFile]:
    def read(member: zipfile.ZipInfo) -> bytes:
        # Reading no more than the declared size holds a zip to the sizes that were checked.
        with _unzipping(), archive.open(member) as stream:
            return stream.read(member.file_size)

    with _unzipping():
        archive = open_zips.enter_context(zipfile.ZipFile(path))
    files = []
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        if _is_sketch(name) and not member.is_dir():
            files.append(SketchFile(path / name, member.file_size, partial(read, member)))
    expanded = sum(file.size_bytes for file in files)
    limits.require_at_most(expanded, limits.ZIP_EXPANDED_BYTES, "bytes unzipped", "use fewer files")
    return files


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    # RuntimeError stands for a password or an unknown compression method.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadSketch("the zip is damaged or has a password; zip the sketches again") from error


def _is_sketch(relative: PurePath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in relative.parts)
    return relative.suffix.lower() in _SUFFIXES and not hidden


def _natural_order(path: PurePath) -> list[str]:
    """Puts 2 before 10, and ignores case and how the file system composes accents."""
    parts = (unicodedata.normalize("NFC", part).casefold() for part in path.parts)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in parts]
