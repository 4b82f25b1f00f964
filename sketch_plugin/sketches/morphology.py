"""Small image operations that several cleaning steps share. Masks are boolean arrays."""

from functools import reduce

import cv2
import numpy as np

EDGE_SHARE = 0.015


def local_max(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(image, np.ones((side, side), np.uint8))


def local_range(image: np.ndarray, side: int) -> np.ndarray:
    """The largest difference within each window, in any channel."""
    window = np.ones((side, side), np.uint8)
    return strongest_channel(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, window))


def grow(mask: np.ndarray, pixels: int) -> np.ndarray:
    return local_max(mask.view(np.uint8), 2 * pixels + 1).view(bool)


def close(image: np.ndarray, side: int) -> np.ndarray:
    """Paint over dark marks narrower than `side`. Steps, such as a shadow's edge, stay put."""
    # Without the padding, a shadow that meets the border at a slant would lose its tip.
    pad = side // 2 + 1
    padded = cv2.copyMakeBorder(image, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return closed[pad:-pad, pad:-pad].copy()


def strongest_channel(image: np.ndarray) -> np.ndarray:
    # Many times faster than `image.max(axis=2)`.
    return reduce(np.maximum, cv2.split(image))


def label(mask: np.ndarray) -> np.ndarray:
    """The connected parts of the mask, numbered from 1."""
    return cv2.connectedComponents(mask.view(np.uint8))[1]


def parts_touching(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    labels = label(mask)
    chosen = np.zeros(labels.max() + 1, bool)
    chosen[labels[seeds & mask]] = True
    return chosen.take(labels)


def largest_outline(mask: np.ndarray) -> np.ndarray:
    return max(_outlines(mask), key=cv2.contourArea)


def filled_hull(mask: np.ndarray) -> np.ndarray:
    hull = cv2.convexHull(np.concatenate(_outlines(mask)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, (1,)).view(bool)


def _outlines(mask: np.ndarray) -> list[np.ndarray]:
    return list(
        cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    )


def coordinates(mask: np.ndarray) -> np.ndarray:
    """int32 [P, (x, y)] in row order. The mask must not be empty."""
    return cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2)


def edge_of(page: np.ndarray) -> np.ndarray:
    """All that is off the page or near its edge, which may be the picture's own."""
    outside = np.pad(~page, 1, constant_values=True)
    return grow(outside, int(EDGE_SHARE * max(page.shape)))[1:-1, 1:-1]
