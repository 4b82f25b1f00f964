"""Generated line drawings of faces, from smileys to portraits, with known eyes and mouth.

Strokes are complex numbers, x + iy with y down. The eyes are at -0.5 and 0.5.
"""

import cv2
import numpy as np


class Doodle:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.between = rng, rng.uniform
        self.strokes: list[np.ndarray] = []
        self.crude = self.chance(0.4)
        tilt = self.between(-0.15, 0.15) if self.crude else 0
        drop = self.between(0.6, 2.0) if self.crude else self.between(0.9, 1.3)
        mouth = complex(rng.normal(0, 0.12 if self.crude else 0.04), drop)
        self.landmarks = np.array([-0.5 - tilt * 1j, 0.5 + tilt * 1j, mouth])
        self._eyes()
        eye_strokes = len(self.strokes)
        self._mouth(mouth)
        eyes = self.strokes[:eye_strokes]
        self.parts = [eyes, eyes[: eye_strokes // 2], self.strokes[eye_strokes:]]
        """What a drawing may hold that is too little to place."""
        if self.chance(0.4 if self.crude else 0.95):
            self._nose(drop)
        if self.chance(0.92):
            features = len(self.strokes)
            self._head(drop)
            self.parts.append(self.strokes[features:])
        if not self.crude and self.chance(0.5):
            self.scribble(0.5j, 1.3, rng.integers(40), 0.3)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def arc(self, centre, across, down, start=0.0, end=2.0) -> np.ndarray:
        """Of an ellipse, clockwise from its right, in half turns."""
        angles = np.linspace(start, end, 20) * np.pi
        self.strokes.append(centre + across * np.cos(angles) + 1j * down * np.sin(angles))
        return self.strokes[-1]

    def bow(self, centre, across, sag, slant=0.0) -> None:
        along = np.linspace(-1, 1, 9)
        self.strokes.append(centre + along * (across + 1j * slant) + 1j * sag * (1 - along**2))

    def scribble(self, centre, reach, count, length) -> None:
        starts = centre + reach * (self.between(-1, 1, (count, 2)) @ [1, 1j])
        steps = self.rng.normal(0, length / 3, (count, 1, 2)) @ [1, 1j]
        bends = np.exp(1j * self.rng.normal(0, 0.4, (count, 4)).cumsum(1))
        self.strokes.extend(starts[:, None] + (steps * bends).cumsum(1))

    def _eyes(self) -> None:
        style = self.rng.choice(["dot", "ring", "bar", "bow", "almond"]) if self.crude else "almond"
        across, down = self.between(0.1 if self.crude else 0.16, 0.33), self.between(0.04, 0.16)
        pupil, brow, lid = (
            self.chance(0.65),
            self.chance(0.2 if self.crude else 0.85),
            self.chance(0.2),
        )
        lift, slant, thick = self.between(0.2, 0.42), self.between(-0.08, 0.08), self.chance(0.5)
        for side, eye in zip((-1, 1), self.landmarks, strict=False):
            if style == "dot":
                self.arc(eye, down / 4, down / 4)
            elif style == "bar":
                self.arc(eye, down / 8, across * self.between(0.5, 1.3))
            elif style == "ring":
                self.arc(eye, *(across * self.between(0.7, 1.3, 2)))
            else:
                self.bow(eye, across, -down)
                if style == "almond" and self.chance(0.85):
                    self.bow(eye, across, down * self.between(0.4, 1))
                if lid:
                    self.bow(eye - 0.06j, across, -down)
            if pupil and style in ("ring", "almond"):
                self.arc(eye, down * 0.6, down * 0.6)
            for offset in (0, 0.08)[: brow * (1 + thick)]:
                self.bow(eye + side * 0.05 - 1j * (lift + offset), 0.32, -0.07, side * slant)

    def _nose(self, drop: float) -> None:
        tip, across = 1j * drop * self.between(0.5, 0.7), self.between(0.12, 0.32)
        if self.crude:
            hook = self.rng.choice([-1, 0, 1]) * across
            self.strokes.append(np.array([tip * self.between(0, 0.7), tip + hook, tip]))
            return
        self.bow(tip, across * self.between(0.5, 1), self.between(-0.04, 0.08))
        for side in (-1, 1):
            if self.chance(0.6):
                self.arc(tip + side * across - 0.07j, side * 0.07, 0.1, -0.5, 0.5)
            if self.chance(0.4):
                self.arc(tip + side * across * 0.55, 0.06, 0.03)
            if self.chance(0.4):
                self.strokes.append(np.array([0.2, 0.12, 0.2]) * side + tip * np.r_[-0.1, 0.2, 0.7])
            if self.chance(0.25):
                self.arc(side * 0.3 + 1j * drop, side * 0.3, drop * 0.45, -0.45, 0.1)

    def _mouth(self, centre: complex) -> None:
        across = self.between(0.25, 1.0) if self.crude else self.between(0.3, 0.6)
        smile = across * self.between(-0.2, 0.8 if self.crude else 0.3)
        gap = across * self.between(0.15, 0.7) if self.chance(0.3 if self.crude else 0.5) else 0
        sags = {smile - gap / 2, smile + gap / 2}
        if not self.crude and self.chance(0.7):
            sags |= {min(sags) - self.between(0.05, 0.14), max(sags) + self.between(0.08, 0.17)}
        slant = self.rng.normal(0, 0.1 if self.crude else 0.02)
        for sag in sorted(sags):
            self.bow(centre - 0.7j * smile, across, sag, slant)
        for tooth in np.linspace(-0.6, 0.6, 5) if gap and self.chance(0.3) else ():
            self.strokes.append(centre + tooth * across + 0.3j * (smile + gap * np.r_[-1, 1]))
        if not self.crude and self.chance(0.25):
            self.bow(centre + 1j * (0.35 + gap / 2), 0.2, -0.05)

    def _head(self, drop: float) -> None:
        across = self.between(0.9, 2.2) if self.crude else self.between(0.92, 1.3)
        top = -(self.between(0.5, 1.8) if self.crude else self.between(1.0, 1.9))
        chin = drop + self.between(0.35, 1.1 if self.crude else 0.85)
        centre = complex(self.rng.normal(0, 0.12), (top + chin) / 2)
        down, open_top = (chin - top) / 2, not self.crude and self.chance(0.4)
        self.arc(centre, across, down, *((-0.15, 1.15) if open_top else (0, 2)))
        ears, neck = self.chance(0.4), self.chance(0.1 if self.crude else 0.6)
        hair = self.rng.integers(1, 16) if self.chance(0.2 if self.crude else 0.85) else 0
        length, curly = self.between(-0.2, 0.4), self.chance(0.25)
        for side in (-1, 1):
            if ears:
                self.arc(centre.real + side * across + 0.3j, side * 0.25, 0.35, -0.5, 0.5)
            if neck:
                drawn = np.array([0.7 - 0.3j, 0.7 + 0.3j, 1.5 + 0.7j])[: self.rng.integers(2, 4)]
                self.strokes.append(side * drawn.real + 1j * (chin + drawn.imag))
            for _ in range(hair):
                wider = self.between(0.95, 1.55)
                strand = self.arc(
                    centre + self.rng.normal(0, 0.1),
                    *(side * across * wider, down * self.between(0.5, 1.25)),
                    *(self.between(-0.6, -0.3), length + self.between(-0.1, 0.1)),
                )
                strand.real = np.where(
                    strand.imag > centre.imag, side * across * wider, strand.real
                )
                strand += curly * 0.12 * np.exp(1.5j * np.arange(len(strand)))
        if self.chance(0.3):
            self.scribble(1j * (top - 0.1), 0.9, self.rng.integers(50), 0.5)
        if not self.crude and self.chance(0.15):
            self.scribble(1j * (drop + 0.25), 0.6, self.rng.integers(70), 0.12)


def draw(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 ink [size, size], and landmarks [3, 2] in the unit square, or NaN if it is no face."""
    doodle = Doodle(rng)
    if doodle.chance(0.12):
        doodle.strokes = doodle.parts[rng.integers(len(doodle.parts))]
        if doodle.chance(0.3):
            doodle.scribble(0.5j, 1.3, rng.integers(1, 20), rng.uniform(0.3, 2))
        doodle.landmarks *= np.nan
    points = np.concatenate([*doodle.strokes, doodle.landmarks])
    for _ in range(3):
        wave = np.sin((points * complex(*rng.normal(0, 1.5, 2))).real + rng.uniform(0, 7))
        points = points + wave * complex(*rng.normal(0, 0.05 if doodle.crude else 0.02, 2))
    points = points * np.exp(1j * rng.normal(0, 0.08))
    points = np.stack([points.real, points.imag * rng.uniform(0.9, 1.1)], 1)
    low, high = points[:-3].min(0), points[:-3].max(0)
    if doodle.chance(0.5):  # the whole drawing
        middle, scale = (low + high) / 2, rng.uniform(0.7, 0.95) / (high - low).max()
    else:  # a crop around the face, as photos have
        middle, scale = rng.normal([0, 0.4], [0.12, 0.25]), rng.uniform(0.17, 0.48)
    points = (points - middle) * scale + 0.5
    fixed_point = np.round((points[:-3] * 2 * size - 0.5) * 16).astype(np.int32)
    strokes = np.split(fixed_point, np.cumsum([len(stroke) for stroke in doodle.strokes])[:-1])
    page = np.zeros((2 * size, 2 * size), np.uint8)
    cv2.polylines(page, strokes, False, 255, int(rng.choice([1, 1, 2])), cv2.LINE_AA, 4)
    if doodle.chance(0.3):
        page *= cv2.resize(rng.random((16, 16)), page.shape) > rng.uniform(0.2, 0.45)
    ink = cv2.resize(page, (size, size), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(ink, alpha=rng.uniform(0.8, 1.7)), points[-3:]
