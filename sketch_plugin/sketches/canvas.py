"""Pictures whose background is one flat colour: digital canvases, screenshots and clean scans."""

import cv2
import numpy as np

from .ink import find_ink, without_specks
from .morphology import EDGE_SHARE, filled_hull, grow, largest_outline, strongest_channel
from .ruling import without_ruling

# JPEG and WebP leave a flat colour this close to itself. A camera's noise and shading do not.
_FLAT_TOLERANCE = 2
_PLAINLY_MARKED = 16
_FAINTEST_STROKE = 0.2
_LARGEST_SPECK = 1 / 100


def canvas_contrast(picture: np.ndarray) -> np.ndarray | None:
    """uint8 [H, W] difference from the canvas colour, or None if there is no flat canvas."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    colour = np.median(border, axis=0).astype(np.uint8)
    contrast = strongest_channel(cv2.absdiff(picture, np.tile(colour, (*picture.shape[:2], 1))))
    flat = contrast <= _FLAT_TOLERANCE
    # Ink has soft edges and JPEG ripples, so judge only what lies clear of it.
    clear = ~grow(contrast > _PLAINLY_MARKED, 2)
    if clear.mean() < 0.05 or np.count_nonzero(flat & clear) < 0.85 * np.count_nonzero(clear):
        return None
    return None if colour.min() < 245 and _is_sheet(~flat, contrast) else contrast


def ink_on_canvas(contrast: np.ndarray, is_square: bool) -> np.ndarray:
    page = np.ones(contrast.shape, bool)
    if is_square:
        return find_ink(without_ruling(contrast, page, "square canvas"), _FAINTEST_STROKE)
    # This may be a screenshot, or a scan whose paper came out pure white.
    ink = find_ink(without_ruling(_without_bars(contrast), page, "other canvas"), _FAINTEST_STROKE)
    cleaned = without_specks(ink, page, _LARGEST_SPECK)
    return cleaned if cleaned.any() else ink


def _is_sheet(mask: np.ndarray, contrast: np.ndarray) -> bool:
    """Whether the mask is a large, solid polygon with marks on it: a page on a flat desk."""
    if mask.mean() < 0.15:
        return False
    outline = largest_outline(mask)
    area, hull = cv2.contourArea(outline), cv2.convexHull(outline)
    corners = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)
    solid = np.count_nonzero(mask) > 0.7 * area > 0.1 * mask.size
    if not solid or len(corners) > 6 or area < 0.95 * cv2.contourArea(hull):
        return False
    inside = contrast[~grow(~filled_hull(mask), 8)]
    return bool(inside.size and np.ptp(inside) > _PLAINLY_MARKED)


def _without_bars(contrast: np.ndarray) -> np.ndarray:
    """Blank the bands that run along a whole side: toolbars, letterboxing, a scanner's lid."""
    cleared = contrast.copy()
    for turns in range(4):
        covered = (np.rot90(contrast, turns)[:, ::4] > _FLAT_TOLERANCE).mean(axis=1) > 0.98
        thickness = int(covered.argmin())
        if thickness > EDGE_SHARE * max(contrast.shape):
            np.rot90(cleared, turns)[: thickness + 2] = 0
    return cleared
