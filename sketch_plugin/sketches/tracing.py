"""From a picture to placed centre lines: the order of the cleaning steps."""

import numpy as np

from sketch_plugin.errors import BlankDrawing

from .canvas import canvas_contrast, ink_on_canvas
from .centre_lines import centre_lines
from .drawing import Placement, fit, keep
from .paper import ink_on_paper

# A canvas cropped by hand is seldom square to the pixel.
_SQUARE_TOLERANCE = 0.02


def trace(picture: np.ndarray, placement: Placement) -> np.ndarray:
    height, width = picture.shape[:2]
    contrast = canvas_contrast(picture)
    composed = contrast is not None and abs(width / height - 1) <= _SQUARE_TOLERANCE
    ink = ink_on_paper(picture) if contrast is None else ink_on_canvas(contrast, composed)
    if not ink.any():
        raise BlankDrawing
    segments = centre_lines(ink)
    if placement == "keep" or (placement == "auto" and composed):
        return keep(segments, *ink.shape[::-1])
    return fit(segments)
