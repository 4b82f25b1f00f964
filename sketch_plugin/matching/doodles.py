"""Draws pictures as people might: a few strokes along the subject's edges, smoothed, sometimes
hatched, and out of place and proportion. From these a matcher learns what drawings mean."""

import math
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter1d
from skimage.morphology import skeletonize
from torch import Tensor

from sketch_plugin.blur import blurred
from sketch_plugin.extractors.contour import Contour, crests, opponent_colours
from sketch_plugin.matching.dino import resized
from sketch_plugin.matching.settings import Settings
from sketch_plugin.pictures import to_rgb, to_signed
from sketch_plugin.progress import allow_stop

_PX, _BATCH = 96, 32
# All of a doodle's strokes together, in widths of the frame.
_LEAST_INK, _MOST_INK = 2.0, 9.0
_SHORTEST_STROKE_PX = 4
_FAINTEST = 0.2
_ROLL, _WOBBLE = 0.03, 0.012


class Doodles(NamedTuple):
    strokes: list[np.ndarray]
    """Each one's segments [M, 2, 2] in the unit square."""
    warps: Tensor
    """[N, 4]: the logarithms of its stretch in x and y, then its shift."""


def doodled(
    pictures: Tensor, subjects: Tensor, parts: Tensor | None, settings: Settings
) -> Doodles:
    """Two for each uint8 picture, in two manners: all the first ones, then all the second.

    `subjects` [N, 1, s, s] are soft masks. `parts` [N, C, s, s] change where one thing meets
    another, as hair meets a dark wall. Without them, strokes follow colour alone.
    """
    rng, batches = np.random.default_rng(0), []
    for rows in torch.arange(len(pictures)).split(_BATCH):
        allow_stop()
        guides = None if parts is None else settings.parts_weight * _guides(parts[rows])
        batches.append(_maps(pictures[rows], subjects[rows], guides))
    maps = torch.cat(batches)
    usual = blurred(maps[:, :2].mean(0), 3)
    maps[:, :2] *= (usual / (usual.amax([1, 2], keepdim=True) + 1e-9)).sqrt()
    drawings, warps = [], []
    for (manner, chosen), (*edges, subject, grey) in product(
        enumerate([_strongest, _longest]), maps.numpy()
    ):
        allow_stop()
        ink_px = _PX * _LEAST_INK * (_MOST_INK / _LEAST_INK) ** rng.uniform()
        strokes = _strokes(chosen(edges[manner] * skeletonize(edges[manner] > 0), ink_px), rng)
        if strokes and rng.uniform() < settings.shaded_share:
            strokes.append(_hatching(grey, _within(strokes) & (subject > 0.4), rng))
        stretch = rng.normal(0, settings.stretch, 2)
        shift = rng.normal(0, settings.slip, 2)
        segments = _shaken((np.concatenate([np.empty((0, 2, 2)), *strokes]) + 0.5) / _PX - 0.5, rng)
        drawings.append((segments * np.exp(stretch) + shift + 0.5).astype(np.float32))
        warps.append([*stretch, *shift])
    return Doodles(drawings, torch.tensor(warps).float())


def _contrast_normalised(maps: Tensor) -> Tensor:
    """Or else only well-lit pictures would get whole drawings, and a whole drawing would mean
    good light."""
    return maps / (maps.var([2, 3]).sum(1).sqrt() + 1e-3)[:, None, None, None]


def _guides(parts: Tensor) -> Tensor:
    smooth = blurred(parts, parts.shape[-1] / 40)
    return _contrast_normalised(F.interpolate(smooth, _PX, mode="bicubic"))


def _maps(pictures: Tensor, subjects: Tensor, guides: Tensor | None) -> Tensor:
    """[N, 4, S, S]: how much each pixel asks to be drawn, as a border between things and as a
    crisp line such as a spectacle frame; then the subject, and lightness."""
    pictures = to_rgb(resized(to_signed(pictures), _PX))
    colours = opponent_colours(pictures)
    channels = [_contrast_normalised(colours), *([] if guides is None else [guides])]
    slope, distance_px = crests(torch.cat(channels, 1), sigma_px=1.2)
    subjects = F.interpolate(subjects, _PX // 4, mode="bicubic")
    subjects = subjects / subjects.flatten(1).quantile(0.8, 1).clamp(min=0.3).view(-1, 1, 1, 1)
    # An outline lies half outside its mask.
    grown = F.interpolate(F.max_pool2d(subjects, 5, 1, 2), _PX, mode="bilinear").clamp(0.05, 1)
    subjects = F.interpolate(subjects, _PX, mode="bilinear")
    salience = (distance_px < 1) * slope * grown**1.5 / blurred(slope, 8) ** 0.3
    return torch.cat([salience, (Contour()(pictures) < 0.2) * grown, subjects, colours[:, :1]], 1)


def _paths(lines: np.ndarray) -> list[np.ndarray]:
    """Pixels [M, (x, y)]. The contour of a thin line runs along it and back."""
    found, _ = cv2.findContours(lines.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [path[:, 0] for path in found if len(path) >= 2 * _SHORTEST_STROKE_PX]


def _along(salience: np.ndarray, path: np.ndarray) -> np.ndarray:
    return salience[path[:, 1], path[:, 0]]


def _strongest(salience: np.ndarray, ink_px: float) -> list[np.ndarray]:
    """However short, as eyes are."""
    ranked = np.sort(salience, axis=None)[::-1]
    level = max(ranked[int(ink_px)], _FAINTEST * ranked[_PX])
    # A stroke goes on where its edge fades a little.
    paths = _paths(salience > 0.8 * level)
    return [path for path in paths if (_along(salience, path) - level).sum() > level]


def _longest(salience: np.ndarray, ink_px: float) -> list[np.ndarray]:
    paths = sorted(_paths(salience > 0.1), key=lambda path: -(_along(salience, path) ** 3).sum())
    return paths[: np.searchsorted(np.cumsum([0, *map(len, paths)]), 2 * ink_px)]


def _strokes(paths: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Each path's segments, in one hand: rounded or angular, careful or loose."""
    ease, angular, strokes = rng.uniform(1, 3), rng.uniform() < 0.15, []
    for path in paths:
        points, sigma = path.astype(np.float32), min(ease, len(path) / 25 + 0.5)
        if angular:
            points = cv2.approxPolyDP(points, 0.8 * sigma, True)[:, 0].astype(np.float32)
        else:
            points = gaussian_filter1d(points, sigma, axis=0, mode="wrap")[::2]
        strokes.append(np.stack([points, np.roll(points, -1, 0)], 1))
    return strokes


def _within(strokes: list[np.ndarray]) -> np.ndarray:
    """Under the strokes and between them. A portrait is open at the bottom."""
    page = np.zeros((_PX, _PX), np.uint8)
    cv2.polylines(page, [stroke[:, 0].astype(np.int32) for stroke in strokes], True, [1])
    since = np.maximum.accumulate
    return since(page, 0) & since(page, 1) & since(page[:, ::-1], 1)[:, ::-1] > 0


def _hatching(grey: np.ndarray, where: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Short strokes over the darker parts: along the forms, or all one way."""
    if not where.any():
        return np.empty((0, 2, 2))
    level = np.quantile(grey[where], rng.uniform(0.3, 0.7))
    darkness = ((level - grey) / (grey[where].std() + 0.005)).clip(0, 1) * where
    rows, columns = np.nonzero(rng.uniform(size=grey.shape) < darkness * rng.uniform(0.05, 0.45))
    down, across = np.gradient(cv2.GaussianBlur(grey, (0, 0), 4))
    along_forms = np.arctan2(across, -down)[rows, columns]
    angles = along_forms if rng.uniform() < 0.6 else rng.uniform(0, math.pi)
    angles = angles + rng.normal(0, 0.15, len(rows))
    middles = np.stack([columns, rows], 1) + rng.uniform(-0.5, 0.5, (len(rows), 2))
    reach = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(1.5, 4.5)
    return np.stack([middles - reach, middles + reach], 1)


def _shaken(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bent by a few slow waves, and rolled a little about the origin."""
    waves = np.sin(points @ rng.normal(0, 5, (2, 6)) + rng.uniform(0, math.tau, 6))
    roll = rng.normal(0, _ROLL)
    return (points + waves @ rng.normal(0, _WOBBLE / 3**0.5, (6, 2))) @ [[1, roll], [-roll, 1]]
