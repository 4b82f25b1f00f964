"""Quick, Draw! ndjson: one drawing a line, each stroke `[xs, ys]` or `[xs, ys, times]`."""

import codecs
import json
from collections.abc import Iterator

import numpy as np

from . import limits
from .drawing import BadSketch, Placement, fit, keep

_SIMPLIFIED_CANVAS = 255
_LARGEST_COORDINATE = 1e12


def read_ndjson(data: bytes, placement: Placement) -> Iterator[tuple[int, np.ndarray]]:
    """The line number and placed segments of each drawing."""
    numbered = enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    if not lines:
        raise BadSketch("holds no drawings; give one Quick, Draw! record a line")
    limits.require_at_most(len(lines), limits.SKETCHES, "sketches", "keep fewer lines")
    for number, line in lines:
        try:
            segments = _parse(line)
        except BadSketch as error:
            raise BadSketch(f"line {number}: {error}") from error
        if placement == "keep":
            # Raw records do not say how large the screen was: grow the canvas to hold them.
            segments -= min(0, segments.min())
            side = max(_SIMPLIFIED_CANVAS, segments.max())
            yield number, keep(segments, side, side)
        else:
            yield number, fit(segments)


def _parse(line: bytes) -> np.ndarray:
    limits.require_at_most(len(line), limits.NDJSON_LINE_BYTES, "bytes", "give one record a line")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise BadSketch("is not valid JSON; give one whole record a line, in UTF-8") from error
    start_x, start_y, end_x, end_y = [], [], [], []
    try:
        for stroke in record["drawing"]:
            xs, ys = stroke[:2] if len(stroke) == 3 else stroke
            if len(xs) != len(ys):
                raise BadSketch(f"a stroke has {len(xs)} x and {len(ys)} y values; make them match")
            # A stroke of one point is a dot.
            start_x += xs[:-1] or xs
            start_y += ys[:-1] or ys
            end_x += xs[1:] or xs
            end_y += ys[1:] or ys
        ends = np.array([start_x, start_y, end_x, end_y], np.float64).reshape(4, len(start_x))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise BadSketch('needs a "drawing" list of strokes, each [[x, ...], [y, ...]]') from error
    if not start_x:
        raise BadSketch("the drawing is blank; remove the line")
    if not np.abs(ends).max() < _LARGEST_COORDINATE:  # Also true of NaN.
        raise BadSketch("a coordinate is missing or out of range; correct or remove the line")
    return ends.T.reshape(-1, 2, 2)
