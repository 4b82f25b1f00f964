"""Model-drawn faces in four hands, from a seed.

Coordinates are hundredths of the canvas, y down, near FFHQ's alignment: eyes at (38, 47) and
(62, 47), the mouth at (50, 72). No line comes from a picture or from an extractor.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

Points = np.ndarray
_SIZE_PX, _OVERSAMPLING = 512, 2


@dataclass(frozen=True)
class Hand:
    detail: int
    """0 has dots for eyes and no brows; 2 has lids, nostrils, lips and a neck."""
    slip: float
    """How far a stroke's points miss their places."""
    tremor: float
    pen_px: float
    width: float = 1.0
    """Of the head, against a real one."""
    passes: int = 1
    strands: int = 0
    """Lines that shade the hair."""
    angular: bool = False


HANDS = {
    "child": Hand(detail=0, slip=1.0, tremor=0.45, pen_px=6, width=1.12),
    "careful": Hand(detail=2, slip=0.25, tremor=0.05, pen_px=2.5, strands=3),
    "scratchy": Hand(detail=2, slip=0.6, tremor=0.15, pen_px=1.8, passes=2, strands=22),
    "cartoon": Hand(detail=1, slip=0.6, tremor=0, pen_px=5, angular=True),
}


def _line(*numbers: float) -> Points:
    return np.array(numbers, float).reshape(-1, 2)


def _both(points: Points) -> list[Points]:
    return [points, points * (-1, 1) + (100, 0)]


def _arch(left: Points) -> Points:
    """The left half, which ends on the middle line, and its mirror image."""
    return np.concatenate([left, _both(left)[1][-2::-1]])


def _ring(x: float, y: float, across: float, down: float, points: int = 8) -> Points:
    angles = (np.arange(points + 1) + 0.5) * 2 * np.pi / points
    return np.stack([x + across * np.cos(angles), y + down * np.sin(angles)], 1)


def _along(points: Points, count: int, angular: bool = False) -> Points:
    knots = np.r_[0, np.cumsum(np.sqrt(np.linalg.norm(np.diff(points, axis=0), axis=1) + 1e-6))]
    at = np.linspace(0, knots[-1], count)
    if angular:
        return np.stack([np.interp(at, knots, axis) for axis in points.T], 1)
    return CubicSpline(knots, points)(at)


_JAW = _arch(_line(25, 44, 26, 60, 31, 76, 41, 87, 50, 90))


def _eyes(thing: str, hand: Hand) -> Iterator[Points]:
    if hand.detail:
        yield from _both(_line(30, 40, 37, 37, 45, 39) - (0, 2 * thing.endswith("glasses")))
    if thing.endswith("glasses"):
        yield from _both(_ring(37.5, 48, 10, 7.5))
        yield from [_line(47, 46, 50, 44.5, 53, 46), *_both(_line(28, 46, 24, 44))]
    if thing == "sunglasses":
        down = np.linspace(-0.9, 0.9, 13)
        across = np.sqrt(1 - down**2) * (-1) ** np.arange(13)
        yield from _both(np.stack([37.5 + 8.5 * across, 48 + 7 * down], 1))
    elif hand.detail == 2:
        yield from _both(_line(32, 47.5, 38, 44.5, 44, 47.5))
        yield from _both(_line(32, 47.5, 38, 49.5, 44, 47.5))
        yield from _both(_ring(38, 47, 1.9, 1.9, 5))
    else:
        yield from _both(_ring(38, 47.5, 1.1, 1.3, 4))
        if hand.detail and thing != "glasses":
            yield from _both(_ring(38, 47, 5.5, 4, 6))


def _nose(thing: str, hand: Hand) -> Iterator[Points]:
    if thing == "turned-right":
        yield _line(49, 44, 52, 53, 58, 61, 53, 64, 46, 63)
    elif hand.detail == 2:
        yield from [_line(47, 48, 46.5, 55, 44, 60), _arch(_line(43.5, 61, 46, 63.5, 50, 64.5))]
    else:
        yield _line(50, 52, 45, 62, 53, 63)


def _mouth(thing: str, hand: Hand, rng: np.random.Generator) -> Iterator[Points]:
    if thing == "laugh":
        yield from [_line(36, 68, 50, 69.5, 64, 68), _arch(_line(36, 68, 41, 77, 50, 81))]
        yield _line(38, 72, 50, 74, 62, 72)
        yield from (_line(x, 69.5, x, 73.3) for x in (42, 46, 50, 54, 58))
        yield from _both(_line(40, 59, 34, 64, 32, 71))
        return
    corner = 73.5 if thing == "shut-mouth" else rng.uniform(70, 73)
    yield _line(40, corner, 50, 73.5, 60, corner)
    if hand.detail == 2:
        yield _arch(_line(40, corner, 46.5, 70.5, 50, 71.2))
        yield _line(42, corner + 1.5, 50, 77, 58, corner + 1.5)


def _hair(thing: str, hand: Hand, rng: np.random.Generator) -> Iterator[Points]:
    if thing == "hat":
        yield _arch(_line(25, 27, 27, 11, 37, 5, 50, 4))
        yield _arch(_line(50, 26, 26, 27, 11, 31, 26, 34, 50, 35))
        yield from _both(_line(25, 35, 25, 45))
    elif thing == "curly":
        for reach in (28, 33, 38, 42):
            angles = np.linspace(-0.55, np.pi + 0.55, round(reach * 2.6))
            turns = np.cumsum(rng.uniform(1.1, 1.7, len(angles)))
            path = np.stack([(reach + 1) * np.cos(angles), -(1.3 * reach - 12) * np.sin(angles)], 1)
            yield (50, 47) + path + 3.2 * np.stack([np.cos(turns), np.sin(turns)], 1)
    else:
        top, parting = rng.uniform(4, 9), rng.uniform(38, 62)
        outer = _arch(_line(23, 47, 20, 30, 29, top + 7, 50, top))
        inner = _line(25, 46, 28, 33, 35, 26, parting, 23, 65, 26, 72, 33, 75, 46)
        if hand.angular:
            outer = _along(outer, 17)
            outer[1::2] += (outer[1::2] - (50, 45)) * 0.13
        yield from (outer, inner)
        roots, tips = _along(inner, 60), _along(outer, 60)
        for at in rng.integers(2, 54, hand.strands * 2):
            middle = (roots[at] + tips[at + 1]) / 2
            yield np.stack([roots[at], middle, (middle + 4 * tips[at + 4]) / 5])


def _beard(rng: np.random.Generator) -> Iterator[Points]:
    edge = _along(_arch(_line(24, 54, 26, 74, 36, 90, 50, 96)), 23)
    edge[1::2] += (edge[1::2] - (50, 60)) * 0.1
    yield from [edge, _arch(_line(25, 54, 32, 66, 40, 67, 50, 65.5))]
    yield _arch(_line(37, 75, 41, 70.5, 50, 69.5))
    for x in np.arange(31, 70, 3.5):
        y = 82 - (x - 50) ** 2 / 30 + rng.uniform(-2, 2)
        yield _line(x, y, x - (x - 50) / 15, y + 7)


def _strokes(thing: str, hand: Hand, rng: np.random.Generator) -> Iterator[Points]:
    features = [*_eyes(thing, hand), *_nose(thing, hand), *_mouth(thing, hand, rng)]
    if thing == "turned-right":
        # The far half of the face is foreshortened.
        for x, y in (stroke.T for stroke in features):
            yield np.stack([np.interp(x, [25, 50, 75], [33, 61, 77]), y], 1)
        yield _line(72, 26, 76, 40, 75, 48, 76, 58, 71, 76, 62, 89, 47, 86, 33, 75, 28, 63)
        yield from [_ring(25, 54, 4, 8), _line(27, 68, 25, 95), _line(59, 90, 59, 99)]
        outer = _line(23, 66, 12, 48, 14, 22, 35, 6, 60, 7, 74, 19, 73, 28)
        inner = _line(30, 52, 34, 42, 39, 29, 52, 24, 73, 27)
        for share in np.linspace(0, 1, hand.strands + 2):
            yield share * _along(outer, 8) + (1 - share) * _along(inner, 8)
        return
    yield from [*features, *_hair(thing, hand, rng), *(_beard(rng) if thing == "beard" else [_JAW])]
    if hand.detail and thing != "curly":
        yield from _both(_line(25, 47, 21, 45, 20, 53, 25, 61))
    if hand.detail == 2:
        yield from _both(_line(34, 81, 33, 92, 20, 99))


def doodle(thing: str, hand_name: str, seed: int) -> np.ndarray:
    """uint8 [S, S], dark on white."""
    hand, rng = HANDS[hand_name], np.random.default_rng([seed, *f"{thing} {hand_name}".encode()])
    lean, shift = rng.normal(0, 0.045), rng.normal(0, 1 + hand.slip, 2)
    scale = rng.uniform(0.86, 1.0) * np.array([hand.width * rng.uniform(0.94, 1.06), 1])
    matrix = np.array([[np.cos(lean), -np.sin(lean)], [np.sin(lean), np.cos(lean)]]) * scale
    bend = rng.normal(0, 0.05, (2, 2)), rng.uniform(0, 2 * np.pi, 2)
    side = _SIZE_PX * _OVERSAMPLING
    page = Image.new("L", (side, side), 255)
    pen = ImageDraw.Draw(page)
    for stroke in list(_strokes(thing, hand, rng)) * hand.passes:
        # A small shape is misplaced as a whole, but keeps its form.
        slip = hand.slip * min(np.ptp(stroke, axis=0).max() / 30, 1)
        points = stroke + rng.normal(0, slip, stroke.shape) + rng.normal(0, hand.slip / 2, 2)
        length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        points = _along(points, int(length * 3) + 8, hand.angular)
        shakes = rng.normal(0, hand.tremor, (int(length / 6) + 2, 2))
        points += CubicSpline(np.linspace(0, len(points), len(shakes)), shakes)(range(len(points)))
        points += (1 + hand.slip) * np.sin(points @ bend[0] + bend[1])
        points = ((points - 50) @ matrix.T + 50 + shift) * side / 100
        pen.line(points.flatten().tolist(), 0, round(hand.pen_px * _OVERSAMPLING), "curve")
    return np.asarray(page.reduce(_OVERSAMPLING))
