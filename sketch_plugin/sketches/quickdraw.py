"""Quick, Draw! ndjson: one drawing a line, each stroke `[xs, ys]` or `[xs, ys, times]`."""

import json
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from sketch_plugin import limits
from sketch_plugin.errors import BadInput

from .drawing import Placement, fit, keep

_SIMPLIFIED_CANVAS = 255
_LARGEST_COORDINATE = 1e12
_RECORD = re.compile(rb"\S[^\r\n]*")


def read_ndjson(data: bytes, placement: Placement) -> Iterator[tuple[int, np.ndarray]]:
    """The line number and placed segments of each drawing."""
    # Windows PowerShell writes UTF-16, and others a byte order mark.
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    spans = [record.span() for record in islice(_RECORD.finditer(data), limits.SKETCHES + 1)]
    if not spans:
        raise BadInput("holds no drawings; give one Quick, Draw! record a line")
    if len(spans) > limits.SKETCHES:
        raise BadInput(f"has more sketches than the limit of {limits.SKETCHES:,}; keep fewer lines")
    number, previous, newline = 1, 0, b"\n" if b"\n" in data else b"\r"
    for start, end in spans:
        number += max(data.count(newline, previous, start), previous > 0)
        previous = end
        try:
            yield number, _placed(_parse(data[start:end]), placement)
        except BadInput as error:
            raise BadInput(f"line {number}: {error}") from error


def _placed(segments: np.ndarray, placement: Placement) -> np.ndarray:
    if placement == "keep":
        # Raw records do not say how large the screen was: grow the canvas to hold them.
        segments -= min(0, segments.min())
        side = max(_SIMPLIFIED_CANVAS, segments.max())
        placed = keep(segments, side, side)
    else:
        placed = fit(segments)
    # Drawing takes time by length, and a few bytes can cross the whole frame.
    if 2 * len(placed) > (limit := limits.STROKE_LENGTH_IN_FRAMES):
        length = int(np.hypot(*(placed[:, 1] - placed[:, 0]).T).sum())
        limits.require_at_most(length, limit, "frame widths of stroke", "remove the line")
    return placed


def _parse(line: bytes) -> np.ndarray:
    limits.require_at_most(len(line), limits.NDJSON_LINE_BYTES, "bytes", "give one record a line")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise BadInput("is not valid JSON; give one whole record a line, in UTF-8") from error
    start_x, start_y, end_x, end_y = [], [], [], []
    try:
        for stroke in record["drawing"]:
            xs, ys = stroke[:2] if len(stroke) == 3 else stroke
            if len(xs) != len(ys):
                raise BadInput(f"a stroke has {len(xs)} x and {len(ys)} y values; make them match")
            # A stroke of one point is a dot.
            start_x += xs[:-1] or xs
            start_y += ys[:-1] or ys
            end_x += xs[1:] or xs
            end_y += ys[1:] or ys
        ends = np.array([start_x, start_y, end_x, end_y], np.float64).reshape(4, len(start_x))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise BadInput('needs a "drawing" list of strokes, each [[x, ...], [y, ...]]') from error
    if not start_x:
        raise BadInput("the drawing is blank; remove the line")
    if not np.abs(ends).max() < _LARGEST_COORDINATE:  # Also true of NaN.
        raise BadInput("a coordinate is missing or out of range; correct or remove the line")
    return ends.T.reshape(-1, 2, 2)
