"""From paths to named drawings."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from sketch_plugin import limits
from sketch_plugin.errors import blaming

from .drawing import Drawing, Placement
from .files import NDJSON_SUFFIXES, SketchFile, find_files
from .quickdraw import read_ndjson

# Decoders and OpenCV release the GIL. Each thread holds a whole photo, hence the cap.
_THREADS = min(4, os.cpu_count() or 1)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def read_drawings(paths: Sequence[Path], placement: Placement = "auto") -> list[Drawing]:
    """Every sketch in the given files, folders and zips. Raises `UserError` at the first fault."""
    drawings: list[Drawing] = []
    name_uses: Counter[str] = Counter()
    with ExitStack() as stack:
        files = [file for path in paths for file in find_files(path, stack)]
        pool = ThreadPoolExecutor(_THREADS)
        stack.callback(pool.shutdown, cancel_futures=True)
        results = pool.map(partial(_read_file, placement=placement), files)
        for file, sketches in zip(files, results, strict=True):
            stem = _safe_stem(file.path.stem)
            for ending, segments in sketches.items():
                drawings.append(Drawing(_unique(stem + ending, name_uses), segments))
            with blaming(file.path):
                limits.require_at_most(len(drawings), limits.SKETCHES, "sketches", "use fewer")
    return drawings


def _read_file(file: SketchFile, placement: Placement) -> dict[str, np.ndarray]:
    """The segments of each sketch in the file, by what to append to the file's name."""
    with blaming(file.path):
        suffix = file.path.suffix.lower()
        if suffix in NDJSON_SUFFIXES:
            return {f"-{line}": segments for line, segments in read_ndjson(file.read(), placement)}

        # Imported late: these load Pillow and OpenCV, which ndjson and `--help` do without.
        from .decoding import decode
        from .svg import trace_svg
        from .tracing import trace

        data = file.read()
        return {
            "": trace_svg(data, placement) if suffix == ".svg" else trace(decode(data), placement)
        }


def _safe_stem(stem: str) -> str:
    stem = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", stem))[:50]
    return f"{stem}_" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def _unique(name: str, uses: Counter[str]) -> str:
    """No stem holds a tilde, so a numbered name cannot meet another file's name."""
    key = name.casefold()
    uses[key] += 1
    return name if uses[key] == 1 else f"{name}~{uses[key]}"
