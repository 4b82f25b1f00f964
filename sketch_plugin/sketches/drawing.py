"""A sketch reduced to its centre lines, and where they sit in the frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Placement = Literal["auto", "keep", "fit"]

FITTED_SPAN = 0.875


@dataclass(frozen=True, eq=False)
class Drawing:
    name: str
    """Unique within one `read_drawings` call, and safe as a file stem."""
    segments: np.ndarray
    """float32 [M, 2 ends, (x, y)] in the unit square, y down. A dot has two equal ends."""


def fit(segments: np.ndarray) -> np.ndarray:
    """Centre the segments in the unit square, their longer side spanning `FITTED_SPAN`."""
    points = segments.reshape(-1, 2)
    low, high = points.min(axis=0), points.max(axis=0)
    scale = FITTED_SPAN / max(float((high - low).max()), 1e-30)
    return ((segments - low - (high - low) / 2) * scale + 0.5).astype(np.float32)


def keep(segments: np.ndarray, width: float, height: float) -> np.ndarray:
    """Centre the whole canvas in the unit square."""
    return ((segments - (width / 2, height / 2)) / max(width, height) + 0.5).astype(np.float32)
