"""Pictures of real paper: takes out the lighting, the tint and the grain."""

import cv2
import numpy as np

from .ink import find_ink, without_specks
from .morphology import close, edge_of, grow, local_range, parts_touching, strongest_channel
from .page import find_page
from .ruling import without_ruling

_GRAIN_DEVIATIONS = 5
# Both are higher than on a canvas, since paper has smudges, show-through and punched holes.
_FAINTEST_STROKE = 0.25
_LARGEST_SPECK = 1 / 30


def ink_on_paper(photo: np.ndarray) -> np.ndarray:
    """The mask of the drawing, on the page as seen square-on."""
    if _is_light_on_dark(photo):
        photo = cv2.bitwise_not(photo)
    photo, page = find_page(photo)
    photo = cv2.GaussianBlur(photo, (0, 0), 0.8)
    paper = _bare_paper(photo, page)
    contrast, grain = _contrast_and_grain(photo, paper, page)
    # Long lines can be told from grain at a lower contrast than strokes can.
    contrast = without_ruling(contrast * (page & (contrast > grain // 2)), page, "paper")
    ink = find_ink(contrast * (contrast > 0.7 * grain), _FAINTEST_STROKE)
    # Flecks appear along a hard shadow's edge, so a mark must also show on evenly lit paper.
    evenly_lit = local_range(paper, 15) < strongest_channel(paper) // 6
    return without_specks(
        parts_touching(ink, (contrast > 1.3 * grain) & evenly_lit), page, _LARGEST_SPECK
    )


def _contrast_and_grain(
    photo: np.ndarray, paper: np.ndarray, page: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """uint8 [H, W] each: the share of the light that is missing, and how much noise explains."""
    # Even on squared paper the lowest quarter of the values is bare, and these two percentiles
    # are about one deviation apart.
    darkening = cv2.subtract(paper, photo)
    lowest, low = np.percentile(strongest_channel(darkening)[page][::7], [5, 25])
    noise = np.full(page.shape, min(255, _GRAIN_DEVIATIONS * max(low - lowest, 1)), np.uint8)
    darkening = cv2.subtract(darkening, np.full_like(darkening, low))
    return (
        strongest_channel(cv2.divide(darkening, paper, scale=255)),
        cv2.divide(noise, cv2.cvtColor(paper, cv2.COLOR_RGB2GRAY), scale=255),
    )


def _is_light_on_dark(photo: np.ndarray) -> bool:
    """Strokes are the few pixels far from their surroundings: see which way they lie."""
    height, width = photo.shape[:2]
    middle = photo[height // 4 : height - height // 4, width // 4 : width - width // 4]
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)
    ground = cv2.medianBlur(grey, 31)
    detail = grey.astype(np.float32) - ground
    # The corners of a pale page on a dark desk would pass for light strokes.
    detail *= local_range(ground, 31) < 24
    return bool(np.percentile(ground, 80) < 128 and (detail * detail * detail).sum() > 0)


def _bare_paper(photo: np.ndarray, page: np.ndarray) -> np.ndarray:
    """The photo as it would look with nothing drawn."""
    side = max(page.shape)
    paper = close(photo, side // 25 | 1)
    # What is still dark is a shadow if it comes in from outside, and otherwise a filled shape.
    coarse = close(paper[::8, ::8], side // 16 | 1)
    surroundings = cv2.resize(coarse, page.shape[::-1])
    dark = strongest_channel(cv2.bitwise_not(cv2.divide(paper, surroundings, scale=255))) > 100
    fills = grow(dark & ~parts_touching(dark, edge_of(page)), 3)
    return cv2.copyTo(surroundings, fills.view(np.uint8), paper)
