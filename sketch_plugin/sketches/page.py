"""Finds the sheet of paper in a photo, and undoes the camera's perspective."""

import cv2
import numpy as np

from .morphology import close, filled_hull, grow, label, largest_outline, local_range

# A phone's main camera, 26 mm in 35 mm terms.
_FOCAL_LENGTH_IN_DIAGONALS = 0.6
_SMALLEST_PAGE = 0.08
_EDGE_MARGIN_PX = 5
# A shadow that crosses the page's edge hides a stretch of it. Gaps of twice these are closed.
_EDGE_GAPS_PX = (10, 22)


def find_page(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The photo, seen square-on if the page's four corners show, and a mask of the page."""
    page = _page_mask(photo)
    if page.all():
        return photo, page
    hull = largest_outline(page)
    corners = cv2.approxPolyDP(hull, 0.02 * cv2.arcLength(hull, True), True).reshape(-1, 2)
    all_in_view = ((corners > 0) & (corners < np.array(page.shape[::-1]) - 1)).all()
    if len(corners) == 4 and all_in_view:
        transform, size = _square_on(corners, page.shape)
        photo = cv2.warpPerspective(photo, transform, size, borderMode=cv2.BORDER_REPLICATE)
        page = cv2.warpPerspective(page.view(np.uint8), transform, size) > 0
    return photo, ~grow(~page, _EDGE_MARGIN_PX)


def _page_mask(photo: np.ndarray) -> np.ndarray:
    blank = close(cv2.blur(photo, (3, 3)), max(photo.shape) // 40 | 1)
    # Painting out strokes leaves false steps on a slope of light, which the median does not share.
    edges = _sharp_edges(blank) & grow(_sharp_edges(cv2.medianBlur(photo, 5)), 1)
    for gap in _EDGE_GAPS_PX:
        region = _page_region(photo, blank, edges, gap)
        page = filled_hull(region)
        if _lies_on_desk(photo, page, region):
            return page
    return np.ones_like(edges)


def _lies_on_desk(photo: np.ndarray, page: np.ndarray, region: np.ndarray) -> bool:
    """False where the supposed page is only a patch of paper fenced in by heavy strokes."""
    if not _SMALLEST_PAGE < page.mean() < 1:
        return False
    rim = page & grow(~page, 1)
    follows_edges = grow(region, 8)[rim].mean() > 0.5
    around = grow(page, max(page.shape) // 12) & ~page
    inside, outside = (
        np.percentile(photo.reshape(-1, 3)[np.flatnonzero(part)[::7]], 90, axis=0) + 1
        for part in (page, around)
    )
    return bool(follows_edges and np.abs(outside / inside - 1).max() > 0.08)


def _page_region(photo: np.ndarray, blank: np.ndarray, edges: np.ndarray, gap: int) -> np.ndarray:
    """The large, bright, central area that no edge crosses. `blank` has the strokes painted out."""
    labels = label(~grow(edges, gap))
    if not labels.any():
        return np.ones_like(edges)
    sample = np.s_[::4, ::4]
    rows, columns = (np.hanning(side + 2)[1:-1:4] for side in labels.shape)
    weights = np.outer(rows, columns) * (blank[sample].mean(axis=2) + 1) ** 2
    lit = 1 + int(np.bincount(labels[sample].ravel(), weights.ravel(), 2)[1:].argmax())
    shaded = _same_sheet(lit, labels[sample], photo[sample], blank[sample], gap)
    return grow(np.isin(labels, [lit, *shaded]), gap + 2)


def _sharp_edges(image: np.ndarray) -> np.ndarray:
    """A page's edge completes its step within a few pixels. Most shadows' edges are softer."""
    # An even slope of light spreads about three times as far in the wider window, and cancels.
    step = cv2.subtract(local_range(image, 5), local_range(image, 15) // 3)
    return step > cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) // 32 + 3


def _same_sheet(
    lit: int, labels: np.ndarray, photo: np.ndarray, blank: np.ndarray, gap: int
) -> list[int]:
    """Regions cut off by a hard shadow: beside the lit one, of its hue, and no rougher."""

    def colour_and_roughness(region: np.ndarray) -> tuple[np.ndarray, float]:
        colour = np.median(blank[region], axis=0) + 1
        return colour, float(np.median(cv2.subtract(blank, photo)[region]))

    seed = labels == lit
    if not seed.any():
        return []
    colour, roughness = colour_and_roughness(seed)
    shaded = []
    for index in np.setdiff1d(labels[grow(seed, gap)], [0, lit]):
        region = labels == index
        if region.mean() < 0.02:
            continue
        other_colour, other_roughness = colour_and_roughness(region)
        light = other_colour.sum() / colour.sum()
        same_hue = np.abs(other_colour / light - colour).max() < 0.04 * colour.sum()
        alike = same_hue and other_roughness <= roughness * max(light, 1) + 2
        surrounds = filled_hull(region)[seed].mean() > 0.7
        both = grow(region | seed, gap // 2)
        completes = both[filled_hull(both)].mean() > 0.85
        if alike and completes and not surrounds:
            shaded.append(int(index))
    return shaded


def _square_on(corners: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, int]]:
    """The transform to an upright rectangle of the page's true proportions, and its size."""
    x, y = (corners - corners.mean(axis=0)).T
    clockwise = corners[np.argsort(np.arctan2(y, x))].astype(np.float32)
    top_edge = (np.roll(clockwise, -1, axis=0) - clockwise).view(np.complex64)
    clockwise = np.roll(clockwise, -int(np.abs(np.angle(top_edge)).argmin()), axis=0)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    to_photo = cv2.getPerspectiveTransform(square, clockwise)
    # Undoing the lens leaves the page's two sides in space as the first two columns.
    height, width = shape
    focal = _FOCAL_LENGTH_IN_DIAGONALS * np.hypot(width, height)
    camera = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    sides = np.linalg.norm(np.linalg.solve(camera, to_photo)[:, :2], axis=0)
    across, down = np.ceil(sides / sides.max() * max(shape)).astype(int).tolist()
    return np.diag([across, down, 1]) @ np.linalg.inv(to_photo), (across, down)
