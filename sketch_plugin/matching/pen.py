"""One pen for users' drawings and for the matcher's own doodles, so that it tells them nothing."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from sketch_plugin.matching.dino import SIZE_PX

_ZOOM, _SUBPIXEL_BITS = 3, 4
_THINNEST, _WIDEST = 2, 5


def penned(drawings: Sequence[np.ndarray], most_ink: float) -> Tensor:
    """[N, 1, S, S] with ink at -1, from each drawing's segments [M, 2, 2] in the unit square."""
    side, pages = _ZOOM * SIZE_PX, []
    for segments in drawings:
        page = np.zeros((side, side), np.uint8)
        ends = (segments.clip(-8, 8) * side - 0.5) * 2**_SUBPIXEL_BITS
        cv2.polylines(page, list(ends.astype(np.int32)), False, [255], shift=_SUBPIXEL_BITS)
        width = int(
            np.clip(most_ink * page.size / max(cv2.countNonZero(page), 1), _THINNEST, _WIDEST)
        )
        inked = cv2.dilate(page, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width)))
        pages.append(cv2.resize(inked, (SIZE_PX, SIZE_PX), interpolation=cv2.INTER_AREA))
    return 1 - torch.from_numpy(np.stack(pages))[:, None] / 127.5
