"""Chamfer distance between sketches, and the paper's mean-shift baseline built on it."""

import cv2
import numpy as np
import torch
from torch import Tensor

# The paper keeps 10,000 samples of 1,000,000.
_KEPT_SHARE = 0.01


def _strokes_and_distances(sketches: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's share of the ink, and its distance from the nearest ink, both [N, pixels]."""
    paper = sketches[:, 0] > 0
    distances = np.empty(paper.shape, np.float32)
    for page, result in zip(paper.byte().cpu().numpy(), distances, strict=True):
        if page.all():  # A blank sketch is as far from everything as the frame allows.
            result[:] = len(page)
        else:
            cv2.distanceTransform(page, cv2.DIST_L2, cv2.DIST_MASK_PRECISE, result)
    ink = (~paper).flatten(1).float()
    return ink / ink.sum(1, keepdim=True).clamp(min=1), torch.from_numpy(distances).flatten(1).to(
        ink
    )


class Chamfer:
    """Symmetric distances in pixels to some sketches [M, 1, S, S], which have ink at -1."""

    def __init__(self, sketches: Tensor) -> None:
        self._ink, self._distances = _strokes_and_distances(sketches)

    def __call__(self, others: Tensor) -> Tensor:
        """[N, M], for N sketches of the same size and on the same device."""
        ink, distances = _strokes_and_distances(others)
        return ink @ self._distances.T + distances @ self._ink.T


def chamfer_distances(first: Tensor, second: Tensor) -> Tensor:
    """[N, M] symmetric distances in pixels, between sketches [N or M, 1, S, S] with ink at -1."""
    return Chamfer(second)(first)


def nearest_share(distances: Tensor) -> Tensor:
    """The indices of the samples that a mean shift keeps, nearest first."""
    return distances.argsort(stable=True)[: max(round(len(distances) * _KEPT_SHARE), 1)]


def chamfer_shift(ws: Tensor, extracted: Tensor, sketches: Tensor) -> Tensor:
    """What to add to every w: from the mean of `ws` to that of those nearest to any sketch."""
    return ws[nearest_share(chamfer_distances(extracted, sketches).amin(1))].mean(0) - ws.mean(0)
