"""Finds the sheet of paper in a photo, and undoes the camera's perspective."""

import cv2
import numpy as np

from .morphology import close, grow, label, largest_outline, strongest_channel

# A phone's main camera, 26 mm in 35 mm terms.
_FOCAL_LENGTH_IN_DIAGONALS = 0.6
_SMALLEST_PAGE = 0.08
_EDGE_MARGIN_PX = 4


def find_page(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The photo, seen square-on if the page's four corners show, and a mask of the page."""
    region = _page_region(photo)
    hull = cv2.convexHull(largest_outline(region))
    if cv2.contourArea(hull) < _SMALLEST_PAGE * region.size:
        return photo, np.ones_like(region)
    page = cv2.fillConvexPoly(np.zeros(region.shape, np.uint8), hull, (1,))
    corners = cv2.approxPolyDP(hull, 0.02 * cv2.arcLength(hull, True), True).reshape(-1, 2)
    all_in_view = ((corners > 0) & (corners < np.array(region.shape[::-1]) - 1)).all()
    if len(corners) == 4 and all_in_view:
        transform, size = _square_on(corners, region.shape)
        photo = cv2.warpPerspective(photo, transform, size, borderMode=cv2.BORDER_REPLICATE)
        page = cv2.warpPerspective(page, transform, size, flags=cv2.INTER_NEAREST)
    return photo, ~grow(page == 0, _EDGE_MARGIN_PX)


def _page_region(photo: np.ndarray) -> np.ndarray:
    """The large, bright, central area that no sharp edge crosses once strokes are painted out."""
    blank = close(cv2.blur(photo, (3, 3)), max(photo.shape) // 40 | 1)
    near, far = (
        strongest_channel(cv2.morphologyEx(blank, cv2.MORPH_GRADIENT, np.ones((n, n), np.uint8)))
        for n in (5, 17)
    )
    brightness = cv2.cvtColor(blank, cv2.COLOR_RGB2GRAY)
    # A page's edge completes its step within a few pixels. A shadow's edge is soft.
    edges = (near > brightness // 24 + 3) & (near > far // 2)
    labels = label(~grow(edges, 2))
    rows, columns = (np.hanning(side + 2)[1:-1:4] for side in labels.shape)
    weights = np.outer(rows, columns) * (brightness[::4, ::4] + 1.0) ** 2
    scores = np.bincount(labels[::4, ::4].ravel(), weights.ravel(), minlength=2)
    region = labels == 1 + scores[1:].argmax()
    return region if region.any() else ~region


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
