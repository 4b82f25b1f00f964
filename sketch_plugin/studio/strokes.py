"""The page's sketches, which are lists of pen strokes, to and from the library's drawings."""

import io
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Annotated

import cv2
import numpy as np
from pydantic import AfterValidator, Field

from sketch_plugin.errors import UserError
from sketch_plugin.sketches import Drawing, read_drawings
from sketch_plugin.sketches.files import NDJSON_SUFFIXES

SIDE = 1000
"""Of the page's square canvas, in the units of a stroke's points."""
MOST_POINTS, MOST_SKETCHES = 50_000, 64

_PEN_WIDTH = 6
_SIMPLIFYING_TOLERANCE = 0.6
# Every other format is an image, and known by its content.
_TELLING_SUFFIXES = {".svg", ".zip", *NDJSON_SUFFIXES}

Point = tuple[float, float]


def _within_limit(strokes: list[list[Point]]) -> list[list[Point]]:
    if sum(map(len, strokes)) > MOST_POINTS:
        raise ValueError(f"a sketch may have {MOST_POINTS:,} points at most; erase some strokes")
    return strokes


_Coordinate = Annotated[float, Field(ge=0, le=SIDE)]
_Stroke = Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=1)]
Sketch = Annotated[list[_Stroke], AfterValidator(_within_limit)]


def _ends(stroke: list[Point]) -> list[Point]:
    """At least two, since a dot is a line of no length."""
    return stroke if len(stroke) > 1 else stroke * 2


def to_drawing(sketch: Sketch) -> Drawing:
    lines = [np.array(_ends(stroke), np.float32) / SIDE for stroke in sketch]
    segments = [np.stack([line[:-1], line[1:]], 1) for line in lines]
    return Drawing("canvas", np.concatenate([np.empty((0, 2, 2), np.float32), *segments]))


def from_drawing(drawing: Drawing) -> Sketch:
    """Joins the segments end to end, and keeps only the points that shape a stroke."""
    neighbours: defaultdict[Point, list[Point]] = defaultdict(list)
    in_frame = (np.abs(drawing.segments - 0.5) <= 0.5).all(2).any(1)
    for start, end in (drawing.segments[in_frame] * SIDE).clip(0, SIDE).tolist():
        neighbours[tuple(start)].append(tuple(end))
        neighbours[tuple(end)].append(tuple(start))
    sketch = []
    # Loose ends come first, so that no line is begun in its middle.
    for point in sorted(neighbours, key=lambda point: len(neighbours[point]) % 2 == 0):
        while neighbours[point]:
            line = [point]
            while neighbours[line[-1]]:
                line.append(neighbours[line[-1]].pop())
                neighbours[line[-1]].remove(line[-2])
            # By halves, as OpenCV takes a line that ends where it began for a polygon.
            for half in (line[: len(line) // 2 + 1], line[len(line) // 2 :]):
                kept = cv2.approxPolyDP(np.array(half, np.float32), _SIMPLIFYING_TOLERANCE, False)
                sketch.append([(round(x, 1), round(y, 1)) for x, y in kept[:, 0].tolist()])
            sketch[-2:] = [sketch[-2] + sketch[-1][1:]]
    return sketch


def read_upload(name: str, data: bytes) -> list[Drawing]:
    """`name` tells the format and appears in messages. It is never a path."""
    suffix = PurePath(name).suffix.lower()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload" + (suffix if suffix in _TELLING_SUFFIXES else ".png"))
        path.write_bytes(data)
        try:
            return read_drawings([path])
        except UserError as error:
            raise UserError(error.message.replace(str(path), name)) from error


def to_svg(sketch: Sketch) -> bytes:
    """Square, so that training and the studio both leave the drawing where it lies."""
    lines = (" ".join(f"{x:g},{y:g}" for x, y in _ends(stroke)) for stroke in sketch)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {SIDE} {SIDE}">',
            f'<rect width="{SIDE}" height="{SIDE}" fill="white"/>',
            f'<g fill="none" stroke="black" stroke-width="{_PEN_WIDTH}"'
            ' stroke-linecap="round" stroke-linejoin="round">',
            *(f'<polyline points="{line}"/>' for line in lines),
            "</g></svg>\n",
        ]
    ).encode()


def to_zip(sketches: Sequence[Sketch]) -> bytes:
    """The same bytes for the same sketches: no member bears today's date."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, sketch in enumerate(sketches, 1):
            archive.writestr(zipfile.ZipInfo(f"sketch-{number}.svg"), to_svg(sketch))
    return buffer.getvalue()
