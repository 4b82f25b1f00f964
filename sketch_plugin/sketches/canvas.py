"""Pictures whose background is one flat colour: digital canvases, screenshots and clean scans."""

import cv2
import numpy as np

from .morphology import largest_outline, strongest_channel

# JPEG and WebP leave a flat colour this close to itself. A camera's noise and shading do not.
_FLAT_TOLERANCE = 2
_THINNEST_BAR = 0.015


def canvas_contrast(picture: np.ndarray) -> np.ndarray | None:
    """uint8 [H, W] difference from the canvas colour, or None if there is no flat canvas."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    colour = np.median(border, axis=0).astype(np.uint8)
    contrast = strongest_channel(cv2.absdiff(picture, np.tile(colour, (*picture.shape[:2], 1))))
    flat = contrast <= _FLAT_TOLERANCE
    # Heavy ink leaves little canvas, so ask only about what is not plainly ink.
    if np.count_nonzero(flat) <= 0.7 * np.count_nonzero(contrast < 48) or flat.mean() < 0.1:
        return None
    return None if colour.min() < 245 and _is_sheet(~flat) else contrast


def _is_sheet(mask: np.ndarray) -> bool:
    """Whether a large, solid, convex shape bears marks or shading: a page on a flat desk."""
    if mask.mean() < 0.15:
        return False
    outline = largest_outline(mask)
    area, hull = cv2.contourArea(outline), cv2.convexHull(outline)
    corners = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)
    solid = np.count_nonzero(mask) > 0.7 * area > 0.1 * mask.size
    return bool(solid and len(corners) <= 6 and area > 0.95 * cv2.contourArea(hull))


def without_bars(contrast: np.ndarray) -> np.ndarray:
    """Blank the bands that run along a whole side: toolbars, letterboxing, a scanner's lid."""
    cleared = contrast.copy()
    for turns in range(4):
        covered = (np.rot90(contrast, turns)[:, ::4] > _FLAT_TOLERANCE).mean(axis=1) > 0.98
        thickness = int(covered.argmin())
        if thickness > _THINNEST_BAR * max(contrast.shape):
            np.rot90(cleared, turns)[: thickness + 2] = 0
    return cleared
