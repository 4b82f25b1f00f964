"""Pictures of real paper: takes out the lighting, the tint and the grain."""

import cv2
import numpy as np

from .morphology import close, grow, parts_touching, strongest_channel
from .page import find_page

_GRAIN_DEVIATIONS = 4


def paper_contrast(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """uint8 [H, W]: the share of the light that the ink takes away. Also a mask of the page."""
    if _is_light_on_dark(photo):
        photo = cv2.bitwise_not(photo)
    photo, page = find_page(photo)
    if not page.any():
        return np.zeros(page.shape, np.uint8), page
    photo = cv2.GaussianBlur(photo, (0, 0), 0.8)
    contrast = strongest_channel(~cv2.divide(photo, _bare_paper(photo, page), scale=255))
    # The lower half of the values is bare paper, however much has been drawn.
    low, middle = np.percentile(contrast[page][::7], [16, 50])
    grain = middle + _GRAIN_DEVIATIONS * max(middle - low, 1)
    return np.where(page & (contrast > grain), contrast - np.uint8(middle), np.uint8(0)), page


def _is_light_on_dark(photo: np.ndarray) -> bool:
    """Strokes are the few pixels far from their surroundings: see which way they lie."""
    height, width = photo.shape[:2]
    middle = photo[height // 5 : height - height // 5, width // 5 : width - width // 5]
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)
    detail = grey.astype(np.float32) - cv2.medianBlur(grey, 31)
    return bool(np.median(grey) < 128 and (detail * detail * detail).sum() > 0)


def _bare_paper(photo: np.ndarray, page: np.ndarray) -> np.ndarray:
    """The photo as it would look with nothing drawn."""
    side = max(page.shape)
    paper = close(photo, side // 25 | 1)
    # What is still dark is a shadow if it comes in from outside, and otherwise a filled shape.
    surroundings = close(paper, side // 2 | 1)
    dark = strongest_channel(~cv2.divide(paper, surroundings, scale=255)) > 100
    outside = grow(np.pad(~page, 1, constant_values=True), 2)[1:-1, 1:-1]
    fills = grow(dark & ~parts_touching(dark, outside), 3)
    return cv2.copyTo(surroundings, fills.view(np.uint8), paper)
