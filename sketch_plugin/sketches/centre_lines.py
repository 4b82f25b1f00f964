"""A mask of ink to line segments: strokes give their centre lines, filled areas their outlines."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from .morphology import coordinates, label, local_max

# Ink with a larger radius, as a share of the drawing's longer side, did not come from a pen.
_WIDEST_PEN_RADIUS = 0.045
_FILL_TO_PEN_RATIO = 2.5
_MOST_FILL_AREA_IN_RADII = 20
_SMOOTHING_PASSES = 4


def centre_lines(ink: np.ndarray) -> np.ndarray:
    """[M, 2, (x, y)] in pixels, from the top left corner of the mask."""
    left, top, width, height = cv2.boundingRect(ink.view(np.uint8))
    cropped = np.pad(ink[top : top + height, left : left + width], 1)
    return _link(skeletonize(_hollow_fills(cropped))) + np.array([left, top]) - 0.5


def _hollow_fills(ink: np.ndarray) -> np.ndarray:
    """An extractor draws a dark shape by its outline. Its skeleton would be a stick figure."""
    depth = cv2.distanceTransform(ink.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    pen_radius = float(np.median(depth[ink & (depth >= local_max(depth, 3))]))
    widest = max(_WIDEST_PEN_RADIUS * max(ink.shape), 4)
    if pen_radius > widest:  # Nothing but filled shapes.
        pen_radius = 1
    cores = depth > min(_FILL_TO_PEN_RATIO * pen_radius + 2, widest)
    if not cores.any():
        return ink
    interiors = label(depth > 1.4 * pen_radius + 1)
    radii = np.zeros(interiors.max() + 1, np.float32)
    np.maximum.at(radii, interiors[cores], depth[cores])
    # Long, even parts are strokes of a second, thicker pen.
    compact = np.bincount(interiors.ravel()) < _MOST_FILL_AREA_IN_RADII * radii**2
    is_fill = compact | (radii > widest)
    is_fill[0] = False
    return ink & ~is_fill.take(interiors)


def _link(skeleton: np.ndarray) -> np.ndarray:
    """Join neighbouring pixels. The skeleton must not touch the border."""
    points = coordinates(skeleton)
    width, is_set = skeleton.shape[1], skeleton.ravel()
    pixels = points[:, 1] * width + points[:, 0]
    left, right, below = is_set[pixels - 1], is_set[pixels + 1], is_set[pixels + width]
    # A diagonal is left out where two straight steps already make the connection.
    joined_by_offset = {
        1: right,
        width: below,
        width + 1: is_set[pixels + width + 1] & ~right & ~below,
        width - 1: is_set[pixels + width - 1] & ~left & ~below,
    }
    links = np.concatenate(
        [
            np.searchsorted(pixels, pixels[joined, None] + (0, offset))
            for offset, joined in joined_by_offset.items()
        ]
    )
    degree = np.bincount(links.ravel(), minlength=len(points))
    dots = np.flatnonzero(degree == 0)[:, None].repeat(2, axis=1)
    return _smoothed(points, links, degree)[np.concatenate([links, dots])]


def _smoothed(points: np.ndarray, links: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Iron out the staircase of the pixel grid. The ends of strokes stay where they are."""
    smooth = points.T.astype(np.float64)
    ends, other_ends = links.ravel(), links[:, ::-1].ravel()
    for axis in smooth:
        for _ in range(_SMOOTHING_PASSES):
            total = axis + np.bincount(ends, axis[other_ends], len(axis))
            np.divide(total, degree + 1, out=axis, where=degree > 1)
    return smooth.T
