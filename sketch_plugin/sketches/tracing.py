"""From a picture to placed centre lines: the order of the cleaning steps."""

import numpy as np

from .canvas import canvas_contrast, without_bars
from .centre_lines import centre_lines
from .drawing import BadSketch, Placement, fit, keep
from .ink import find_ink, without_specks
from .paper import paper_contrast

# A canvas cropped by hand is seldom square to the pixel.
_SQUARE_TOLERANCE = 0.02


def trace(picture: np.ndarray, placement: Placement) -> np.ndarray:
    height, width = picture.shape[:2]
    contrast = canvas_contrast(picture)
    composed = contrast is not None and abs(width / height - 1) <= _SQUARE_TOLERANCE
    if contrast is None:
        contrast, page = paper_contrast(picture)
        ink = without_specks(find_ink(contrast))
    elif composed:
        ink = find_ink(contrast)
    else:
        ink = find_ink(without_bars(contrast))
    if not ink.any():
        raise BadSketch("is blank, or its strokes are too faint to find; remove or redraw it")
    segments = centre_lines(ink)
    if placement == "keep" or (placement == "auto" and composed):
        return keep(segments, *ink.shape[::-1])
    return fit(segments)
