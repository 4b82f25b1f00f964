"""Decides which pixels are ink, given each one's contrast with the background."""

import cv2
import numpy as np

from .morphology import edge_of, grow, local_max, parts_touching

_FAINTEST_INK = 8  # of 255
_FADED = 0.13  # of the pen's contrast


def ridges(contrast: np.ndarray) -> np.ndarray:
    """Marks at half their local peak, which parts close strokes and drops JPEG's ripples."""
    return (contrast >= _FAINTEST_INK) & (contrast > local_max(contrast, 7) // 2)


def pen_contrast(contrast: np.ndarray) -> float:
    values = contrast[contrast >= _FAINTEST_INK]
    return float(np.percentile(values, 99)) if values.size else 0


def find_ink(contrast: np.ndarray, faintest_stroke: float) -> np.ndarray:
    """Strokes that somewhere reach this share of the pen's contrast, followed as they fade."""
    pen = pen_contrast(contrast)
    plausible = ridges(contrast) & (contrast > int(_FADED * pen))
    return parts_touching(plausible, contrast > int(faintest_stroke * pen))


def without_specks(ink: np.ndarray, page: np.ndarray, largest_speck: float) -> np.ndarray:
    """Drop dust and the page's edge, which would spoil the fit. Dots within the drawing stay.

    `largest_speck` is a share of the picture's longer side.
    """
    side = max(ink.shape)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    extents = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) / side
    pixels_at_edge = np.bincount(labels[edge_of(page) & ink], minlength=len(boxes))
    is_stroke = extents > np.where(pixels_at_edge, 5 * largest_speck, largest_speck)
    is_stroke &= pixels_at_edge < boxes[:, cv2.CC_STAT_AREA]
    strokes = ink & is_stroke.take(labels)
    left, top, width, height = cv2.boundingRect(strokes.view(np.uint8))
    near = grow(strokes, side // 50)
    near[top : top + height, left : left + width] = True
    return parts_touching(ink, near)
