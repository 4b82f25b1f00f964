"""Finds the sketch files among files, folders and zips."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from sketch_plugin import limits
from sketch_plugin.errors import BadInput, blaming
from sketch_plugin.listing import Folder, Zip, read_file

NDJSON_SUFFIXES = {".ndjson", ".jsonl"}
_SUFFIXES = NDJSON_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".svg"),
}
_FORMAT_NAMES = "PNG, JPEG, WebP, GIF, BMP, TIFF, HEIC, AVIF, SVG or Quick, Draw! ndjson"


@dataclass(frozen=True)
class SketchFile:
    path: PurePath
    """For a member of a zip, the zip's path followed by the member's."""
    read: Callable[[], bytes]


def find_files(path: Path, open_zips: ExitStack) -> list[SketchFile]:
    with blaming(path):
        if not path.is_dir() and path.suffix.lower() != ".zip":
            return [SketchFile(path, partial(read_file, path))]
        source = Folder(path) if path.is_dir() else open_zips.enter_context(closing(Zip(path)))
        names = [name for name in source.names if PurePath(name).suffix.lower() in _SUFFIXES]
        if not names:
            raise BadInput(f"holds no sketches; add {_FORMAT_NAMES} files")
        limits.require_at_most(len(names), limits.SKETCHES, "sketches", "use fewer")
        if isinstance(source, Zip):
            size = sum(map(source.size, names))
            limits.require_at_most(size, limits.ZIP_EXPANDED_BYTES, "bytes unzipped", "use fewer")
    files = (SketchFile(path / name, partial(source.read, name)) for name in names)
    return sorted(files, key=lambda file: (_natural_order(file.path), file.path.parts))


def _natural_order(path: PurePath) -> list[str]:
    """Puts 2 before 10, and ignores case and how the file system composes accents."""
    parts = (unicodedata.normalize("NFC", part).casefold() for part in path.parts)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in parts]
