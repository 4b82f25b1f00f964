"""Finds thin, nearly straight lines in the picture's commonest direction, and across it."""

from dataclasses import dataclass

import cv2
import numpy as np

from .ink import ridges
from .morphology import coordinates, label, local_max

_LONG = 0.3
_WIDEST_PX = 13
# Lines are followed in short straight runs, so that they may bend with the page.
_RUN_PX = 41
_ANGLE_STEP_DEG = 4
_CONVERGENCE_DEG = 16


@dataclass(frozen=True)
class Line:
    pixels: np.ndarray  # [P, (x, y)]
    contrast: float
    length: float  # as a share of the picture's shorter side
    crosses_page: bool
    leaves_page: bool

    @property
    def is_long(self) -> bool:
        return self.length > _LONG


@dataclass(frozen=True)
class Family:
    """Lines that are parallel but for perspective."""

    lines: list[Line]
    profile: np.ndarray  # uint8 [H, W]: the contrast of what runs in this direction


def find_families(contrast: np.ndarray, page: np.ndarray, fewest: int) -> list[Family]:
    """At most two families. Returns early unless there may be `fewest` long lines."""
    angles, votes = _hough(contrast)
    if len(angles) < fewest:
        return []
    families = []
    for centre in (angles[0], angles[0] + 90):
        offsets = (angles - centre + 90) % 180 - 90
        chosen = abs(offsets) <= _CONVERGENCE_DEG
        if chosen.any():
            # A fine grid gives some votes to every direction.
            chosen &= votes > 0.7 * votes[chosen].max()
            steps = np.unique(np.round(offsets[chosen] / _ANGLE_STEP_DEG))
            profile = _profile(contrast, centre + steps * _ANGLE_STEP_DEG)
            families.append(Family(_lines(profile, page, centre), profile))
    return families


def _hough(contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions in degrees and the votes of possible long lines, the strongest first."""
    fewest_votes = int(_LONG * min(contrast.shape)) + 1
    marks = ridges(contrast).view(np.uint8)
    found = cv2.HoughLinesWithAccumulator(marks, 1, np.pi / 180, fewest_votes)
    _, normals, votes = np.reshape(() if found is None else found, (-1, 3)).T
    return np.degrees(normals) + 90, votes


def needle(length: int, angle_deg: float) -> np.ndarray:
    """A structuring element that is a line through its centre. `length` is odd."""
    half = length // 2
    x, y = np.round(np.outer(_direction(angle_deg), np.arange(-half, half + 1))).astype(int) + half
    element = np.zeros((length, length), np.uint8)
    element[y, x] = 1
    return element


def _direction(angle_deg: float) -> np.ndarray:
    return np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])


def _profile(contrast: np.ndarray, angles: np.ndarray) -> np.ndarray:
    # Thickened, so that a line between two of the angles still holds a needle.
    thickened = local_max(contrast, 3)
    profile = np.zeros_like(contrast)
    for angle in angles:
        # Mend the gaps left by noise, keep what is straight, then mend those left by shadows.
        runs = cv2.morphologyEx(thickened, cv2.MORPH_CLOSE, needle(7, angle))
        runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, needle(_RUN_PX, angle))
        runs = cv2.morphologyEx(runs, cv2.MORPH_CLOSE, needle(_RUN_PX + 20, angle))
        profile = np.maximum(profile, runs)
    return profile


def _lines(profile: np.ndarray, page: np.ndarray, angle_deg: float) -> list[Line]:
    thin = cv2.morphologyEx(profile, cv2.MORPH_TOPHAT, np.ones((_WIDEST_PX,) * 2, np.uint8))
    runs = ridges(thin) & (thin > profile // 2)
    if not runs.any():
        return []
    points = coordinates(runs)
    labels = label(runs)[points[:, 1], points[:, 0]]
    order = np.argsort(labels, kind="stable")
    direction = _direction(angle_deg)
    lines = []
    for pixels in np.split(points[order], np.flatnonzero(np.diff(labels[order])) + 1):
        along = pixels @ direction
        if np.ptp(along) < _RUN_PX / 2:
            continue
        ends = pixels[[along.argmin(), along.argmax()]]
        line = Line(
            pixels,
            contrast=float(np.median(profile[pixels[:, 1], pixels[:, 0]])),
            length=np.ptp(along) / min(page.shape),
            crosses_page=_overshoots(ends, 0.15, page),
            # Hatching that has merged into one wide part is no single line.
            leaves_page=_overshoots(ends, 0.01, page) and len(pixels) < _WIDEST_PX * np.ptp(along),
        )
        lines.append(line)
    return lines


def _overshoots(ends: np.ndarray, share: float, page: np.ndarray) -> bool:
    """Whether both ends are off the page once extended by this share of the line's length."""
    height, width = page.shape
    extended = np.round(ends + share * (ends - ends[::-1])).astype(int)
    return not any(0 <= x < width and 0 <= y < height and page[y, x] for x, y in extended)
