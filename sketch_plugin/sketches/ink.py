"""Decides which pixels are ink, given each one's contrast with the background."""

import cv2
import numpy as np

from .morphology import grow, local_max, parts_touching

_FAINTEST_INK = 8
# As shares of the pen's contrast: a stroke must reach the first, and may fade to the second.
_SURE, _PLAUSIBLE = 0.3, 0.15


def ridges(contrast: np.ndarray) -> np.ndarray:
    """Marks at half their local peak, which parts close strokes and drops JPEG's ripples."""
    return (contrast >= _FAINTEST_INK) & (contrast > local_max(contrast, 7) // 2)


def pen_contrast(contrast: np.ndarray) -> float:
    values = contrast[contrast >= _FAINTEST_INK]
    return float(np.percentile(values, 95)) if values.size else 0


def find_ink(contrast: np.ndarray) -> np.ndarray:
    pen = pen_contrast(contrast)
    plausible = ridges(contrast) & (contrast > int(_PLAUSIBLE * pen))
    return parts_touching(plausible, contrast > int(_SURE * pen))


def without_specks(ink: np.ndarray) -> np.ndarray:
    """Drop dust: small marks away from every stroke. Dots within the drawing stay."""
    side = max(ink.shape)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    is_stroke = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) > side / 30
    strokes = ink & is_stroke.take(labels)
    left, top, width, height = cv2.boundingRect(strokes.view(np.uint8))
    near = grow(strokes, side // 50)
    near[top : top + height, left : left + width] = True
    return parts_touching(ink, near)
