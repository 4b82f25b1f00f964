"""Centre lines to anti-aliased pixels, at any size and stroke width."""

from collections.abc import Iterator, Sequence

import numpy as np

from sketch_plugin import limits
from sketch_plugin.errors import UserError

from .drawing import Drawing

# Small enough for the temporary arrays to stay in the processor's cache.
_DISTANCES_PER_CHUNK = 1 << 16


def render(drawings: Sequence[Drawing], size: int, stroke_width_px: float) -> np.ndarray:
    """uint8 [N, size, size]: ink 0 on paper 255, with round caps and joins."""
    if len(drawings) * size**2 > limits.RENDERED_BYTES:
        raise UserError(
            f"{len(drawings):,} sketches at {size} px need more than "
            f"{limits.RENDERED_BYTES // limits.MB:,} MB; use fewer"
        )
    radius = stroke_width_px / 2
    images = np.empty((len(drawings), size, size), np.uint8)
    for image, drawing in zip(images, drawings, strict=True):
        distance = _distance_to(drawing.segments * size - 0.5, size, reach=radius + 0.5)
        # The overlap of pixel and stroke, so that a line holds the same ink wherever it falls.
        coverage = np.clip(radius + 0.5 - distance, 0, min(stroke_width_px, 1))
        image[:] = 255.5 - 255 * coverage
    return images


def _distance_to(segments: np.ndarray, size: int, reach: float) -> np.ndarray:
    """[size, size] distances to the nearest segment: exact up to `reach`, no less beyond it."""
    piece_length = max(reach, 1.0)
    window = np.arange(int(piece_length + 2 * reach) + 1, dtype=np.float32)[:, None]
    squared = np.full(size * size, np.inf, np.float32)
    chunk = max(1, _DISTANCES_PER_CHUNK // len(window) ** 2)
    for start, step in _pieces(segments, piece_length, chunk):
        corner = np.ceil(np.minimum(start, start + step) - reach)
        columns = np.clip(corner[0] + window, 0, size - 1)[None]  # [1, window, pieces]
        rows = np.clip(corner[1] + window, 0, size - 1)[:, None]  # [window, 1, pieces]
        x, y, (step_x, step_y) = columns - start[0], rows - start[1], step
        along = np.clip((x * step_x + y * step_y) / (step_x**2 + step_y**2 + 1e-12), 0, 1)
        pixels = rows.astype(np.intp) * size + columns.astype(np.intp)
        candidates = (x - along * step_x) ** 2 + (y - along * step_y) ** 2
        np.minimum.at(squared, pixels.ravel(), candidates.ravel())
    return np.sqrt(squared).reshape(size, size)


def _pieces(
    segments: np.ndarray, length: float, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """[2, chunk] starts and steps of pieces within `length`, so that one window size fits all."""
    spans = segments[:, 1] - segments[:, 0]
    counts = np.hypot(*spans.T) // length + 1
    ends = np.cumsum(counts, dtype=np.int64)
    for first in range(0, int(counts.sum(dtype=np.int64)), chunk):
        pieces = np.arange(first, min(first + chunk, ends[-1]))
        owners = np.searchsorted(ends, pieces, side="right")
        step = spans[owners].T / counts[owners]
        yield segments[owners, 1].T - (ends[owners] - pieces).astype(np.float32) * step, step
