"""Test drawings that no model has trained on the like of."""

import cv2
import numpy as np
from skimage.morphology import skeletonize
from torch import Tensor

from sketch_plugin.faces.layout import Landmarks
from sketch_plugin.sketches import Drawing


def _segments(strokes: list[np.ndarray]) -> np.ndarray:
    """From strokes of complex points, x + iy."""
    ends = [np.stack([stroke[:-1], stroke[1:]], 1) for stroke in strokes]
    ends = np.concatenate([np.zeros((0, 2)), *ends])
    return np.stack([ends.real, ends.imag], 2).astype(np.float32)


def clumsy_copies(sketches: Tensor) -> list[Drawing]:
    """Only the longer strokes, as polygons, each on its own moved, turned and resized.

    Training roughens by other means: it bends the whole page, and keeps the strokes' detail.
    """
    rng, size, drawings = np.random.default_rng(0), sketches.shape[-1], []
    for sketch in sketches:
        lines = skeletonize(sketch[0].numpy() < 0).view(np.uint8)
        strokes = []
        for path in cv2.findContours(lines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            if len(path) > 0.25 * size:  # It goes there and back.
                corners = (cv2.approxPolyDP(path, size / 64, True)[:, 0] + 0.5) / size @ [1, 1j]
                middle, extent = corners.mean(), np.abs(corners - corners.mean()).max()
                change = np.exp(complex(*rng.normal(0, [0.2, 0.12])) * min(1, 0.15 / extent))
                corners = middle + (corners - middle) * change + complex(*rng.normal(0, 0.02, 2))
                strokes.append(np.append(corners, corners[0]))
        drawings.append(Drawing("", _segments(strokes)))
    return drawings


def schematic(landmarks: Landmarks, mouth=0.0, width=1.0, eyes=0.09) -> Drawing:
    """A plain face with that gap between the lips, half-width and eye opening, in eye distances."""
    left, right, lips = (complex(*point) for point in landmarks)
    middle, apart = (left + right) / 2, (right - left).real
    drop, along = ((lips - middle) / apart).imag, np.linspace(-1, 1, 15)

    def bow(centre, across, sag):
        return centre + along * across + 1j * sag * (1 - along**2)

    turn = np.linspace(-0.2, 1.2, 30) * np.pi
    strokes = [0.2j + width * np.cos(turn) + 1j * (drop + 0.45) * np.sin(turn)]
    strokes += [bow(0.6j * drop, 0.24, 0.06)]
    sags = (-0.06, 0.02, 0.02 + mouth, 0.14 + mouth)
    strokes += [bow(1j * (drop - mouth / 3), 0.4 + mouth / 4, sag) for sag in sags]
    for side in (-0.5, 0.5):
        across = 0.16 + eyes / 2
        strokes += [bow(side, across, -eyes), bow(side, across, 0.7 * eyes)]
        strokes += [side + 0.7 * eyes * np.exp(1j * np.pi * along), bow(side - 0.24j, 0.28, -0.07)]
    return Drawing("", _segments([middle + apart * stroke for stroke in strokes]))


def controls(landmarks: Landmarks) -> list[Drawing]:
    """The mouth opening, the face widening and the eyes growing; then less and less of a face."""
    changes = {"mouth": (0, 0.15, 0.3), "width": (0.8, 1, 1.2), "eyes": (0.03, 0.09, 0.16)}
    faces = [schematic(landmarks, **{k: v}) for k, values in changes.items() for v in values]
    segments = faces[0].segments
    return faces + [Drawing("", some) for some in (segments[:29], segments[-56:], segments[:0])]
