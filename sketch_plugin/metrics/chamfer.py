"""Chamfer distance between sketches, and the paper's mean-shift baseline built on it."""

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

# The paper keeps 10,000 samples of 1,000,000.
_KEPT_SHARE = 0.01


def _strokes_and_distances(sketches: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's share of the ink, and its distance from the nearest ink, both [N, pixels]."""
    size = sketches.shape[-1]
    paper = (sketches[:, 0] > 0).cpu().numpy()
    # A blank sketch is as far from everything as the frame allows.
    far = np.full((size, size), size, np.float32)
    distances = np.stack([far if page.all() else distance_transform_edt(page) for page in paper])
    ink = torch.from_numpy(~paper).flatten(1).float()
    return ink / ink.sum(1, keepdim=True).clamp(min=1), torch.from_numpy(distances).flatten(
        1
    ).float()


def chamfer_distances(first: Tensor, second: Tensor) -> Tensor:
    """[N, M] symmetric distances in pixels, between sketches [N or M, 1, S, S] with ink at -1."""
    first_ink, from_first = _strokes_and_distances(first)
    second_ink, from_second = _strokes_and_distances(second)
    return first_ink @ from_second.T + from_first @ second_ink.T


def chamfer_shift(ws: Tensor, extracted: Tensor, sketches: Tensor) -> Tensor:
    """What to add to every w: from the mean of `ws` to that of those nearest to any sketch."""
    nearest = chamfer_distances(extracted, sketches).amin(1)
    kept = nearest.argsort()[: max(round(len(ws) * _KEPT_SHARE), 1)]
    return ws[kept].mean(0) - ws.mean(0)
