"""Finds the eyes and mouth in a line drawing, and moves a drawing onto a model's frame.

The bundled weights learned from generated doodles alone: see `benchmarks/faces/finder.py`.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from sketch_plugin.faces.layout import PAPER_LANDMARKS, Landmarks
from sketch_plugin.faces.networks import in_batches
from sketch_plugin.sketches import Drawing, render
from sketch_plugin.sketches.drawing import fit

WEIGHTS = Path(__file__).parents[1] / "bundled" / "face-finder.safetensors"
INK_PX, CELLS = 64, 16
# How much of its chance a landmark must have at its peak: in a drawing, and averaged over a set.
_SURE, _AGREED = 0.5, 0.35
# Doodles have odd proportions, which a stretch of up to this much mends.
_MOST_STRETCH = 1.25
# In eye distances. A drawing this close to the model's landmarks was meant to be where it is.
_CLOSE_ENOUGH = 0.12
# The second look is at a face of this size in the middle of the frame.
_CLOSE_UP = Landmarks(*((1.3 * x - 0.15, 1.3 * y - 0.21) for x, y in PAPER_LANDMARKS))


class Finder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 16, 4, 2, 1), nn.Conv2d(16, 48, 4, 2, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(48, 48, 3, 1, reach, reach), nn.GroupNorm(4, 48), nn.ReLU())
            for reach in (1, 2, 4, 1, 3, 1)
        )
        self.last = nn.Conv2d(48, len(Landmarks._fields), 1)

    def forward(self, ink: Tensor) -> Tensor:
        """Ink [N, 1, 64, 64] in [0, 1] to each landmark's logits over the cells, [N, 3, 256]."""
        x = self.second(self.first(3 * ink).relu())
        for block in self.blocks:
            x = x + block(x)
        return self.last(x).flatten(2)


@cache
def _finder() -> Finder:
    with torch.random.fork_rng([]):
        finder = Finder()
    finder.load_state_dict(load_file(WEIGHTS))
    return finder


def _chances(ink: Tensor) -> Tensor:
    return in_batches(_finder(), ink, INK_PX).softmax(2).unflatten(2, (CELLS, CELLS))


def _peaks(chances: Tensor, least: float) -> Landmarks | None:
    """Of maps [3, cells, cells], unless one has no clear peak or they do not make a face."""
    centres = (torch.arange(CELLS) + 0.5) / CELLS
    maps = torch.stack([chances, chances * centres, chances * centres[:, None]])
    sums = F.avg_pool2d(maps, 3, 1, 1, divisor_override=1).flatten(2)
    mass, x, y = sums[:, torch.arange(3), sums[0].argmax(1)]
    left, right, mouth = zip((x / mass).tolist(), (y / mass).tolist(), strict=True)
    apart, drop = right[0] - left[0], mouth[1] - (left[1] + right[1]) / 2
    sure = mass.prod() > least**3 and min(apart, drop) > 1 / CELLS
    return Landmarks(left, right, mouth) if sure else None


def shared_landmarks(sketches: Tensor) -> Landmarks | None:
    """Where aligned sketches [N, 1, S, S] agree on having their eyes and mouth, if they do."""
    ink = F.interpolate((1 - sketches.cpu()) / 2, INK_PX, mode="bilinear", antialias=True)
    return _peaks(_chances(ink).mean(0), _AGREED)


def _look(segments: Sequence[np.ndarray]) -> list[Landmarks | None]:
    pixels = render([Drawing("", some) for some in segments], INK_PX, 1.0)
    return [_peaks(maps, _SURE) for maps in _chances(1 - torch.from_numpy(pixels)[:, None] / 255)]


def transform(source: Landmarks, target: Landmarks) -> tuple[np.ndarray, np.ndarray]:
    """The scale and shift, each (x, y), that take one face's landmarks close to another's."""
    points = np.array([source, target])
    eyes = points[:, :2].mean(1)
    spans = np.stack([points[:, 1, 0] - points[:, 0, 0], points[:, 2, 1] - eyes[:, 1]], 1)
    across, down = spans[1] / spans[0]
    stretch = np.clip(down / across, 1 / _MOST_STRETCH, _MOST_STRETCH) ** 0.5
    scale = (across * down) ** 0.5 * np.array([1 / stretch, stretch])
    middles = 0.6 * eyes + 0.4 * points[:, 2]
    return scale, middles[1] - middles[0] * scale


def find_landmarks(drawing: Drawing) -> Landmarks | None:
    """In the drawing's own coordinates. None if it shows too little of a face to tell."""
    if not len(drawing.segments):
        return None
    corners = np.stack([drawing.segments.min((0, 1)), drawing.segments.max((0, 1))])
    fitted = fit(corners[None])[0]
    scale = np.ptp(fitted, axis=0).max() / (np.ptp(corners, axis=0).max() or 1)
    shift = fitted[0] - corners[0] * scale
    found = None
    for _ in range(2):
        (seen,) = _look([drawing.segments * scale + shift])
        if seen is None:
            break
        found = Landmarks(*map(tuple, ((np.array(seen) - shift) / scale).tolist()))
        scale, shift = transform(found, _CLOSE_UP)
    return found


def placed(drawing: Drawing, target: Landmarks) -> Drawing:
    """With its eyes and mouth on `target`. A partial or well-placed drawing stays where it is."""
    found = find_landmarks(drawing)
    slack = np.full((3, 2), _CLOSE_ENOUGH * (target.right_eye[0] - target.left_eye[0]))
    slack[2, 1] *= 2  # A mouth's middle drops as it opens.
    if found is None or (np.abs(np.subtract(found, target)) < slack).all():
        return drawing
    scale, shift = transform(found, target)
    return Drawing(drawing.name, (drawing.segments * scale + shift).astype(np.float32))
