"""Where a face's five components lie in the frame: cutting them out, and pasting them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

COMPONENTS = ("remainder", "mouth", "nose", "left-eye", "right-eye")
"""In the order of pasting. Left and right are the picture's."""

Point = tuple[float, float]
Shares = Mapping[str, Sequence[float]]
"""Left, top and side of each window but the remainder's, as shares of the frame."""

PAPER_WINDOWS: Shares = {
    "mouth": (169 / 512, 301 / 512, 192 / 512),
    "nose": (182 / 512, 232 / 512, 160 / 512),
    "left-eye": (108 / 512, 156 / 512, 128 / 512),
    "right-eye": (255 / 512, 156 / 512, 128 / 512),
}
# The rest of the nose's window would cover the upper lip.
_NOSE_ROWS_PASTED = 124 / 160
_EYE_HEIGHT = 0.62  # of its window, from the top


class Landmarks(NamedTuple):
    """Centres as (x, y) in the unit square, y down."""

    left_eye: Point
    right_eye: Point
    mouth: Point


PAPER_LANDMARKS = Landmarks((0.375, 0.47), (0.625, 0.47), (0.5, 0.735))


class Window(NamedTuple):
    left: int
    top: int
    side: int

    def of(self, pictures: Tensor) -> Tensor:
        return pictures[..., self.top : self.top + self.side, self.left : self.left + self.side]


def halvings(size: int) -> int:
    """How often the component networks halve a window: the paper's five, or fewer if small."""
    return min(size.bit_length() - 4, 5)


def _side_px(share: float, size: int) -> int:
    unit = 1 << halvings(size)
    return min(max(round(share * size / unit), 1) * unit, size)


def windows_around(landmarks: Landmarks, size: int) -> Shares:
    """Windows for faces in any alignment. Each eye's takes in its brow."""
    (left_x, left_y), (right_x, right_y), (mouth_x, mouth_y) = landmarks
    eye_y = (left_y + right_y) / 2
    drop = mouth_y - eye_y
    scale = (right_x - left_x + drop) / 2
    eye, nose, mouth = (_side_px(share * scale, size) / size for share in (0.9, 0.9, 1.2))
    return {
        "mouth": (mouth_x - mouth / 2, mouth_y - mouth / 2, mouth),
        "nose": (mouth_x - nose / 2, eye_y + 0.76 * drop - _NOSE_ROWS_PASTED * nose, nose),
        "left-eye": (left_x - eye / 2, eye_y - _EYE_HEIGHT * eye, eye),
        "right-eye": (right_x - eye / 2, eye_y - _EYE_HEIGHT * eye, eye),
    }


def landmarks_within(windows: Shares) -> Landmarks:
    """The reverse of `windows_around`."""

    def point(name: str, height: float) -> Point:
        left, top, side = windows[name]
        return left + side / 2, top + height * side

    eyes = (point(name, _EYE_HEIGHT) for name in ("left-eye", "right-eye"))
    return Landmarks(next(eyes), next(eyes), point("mouth", 0.5))


@dataclass(frozen=True)
class Layout:
    size: int
    windows: tuple[Window, ...]
    """In pixels, in the order of `COMPONENTS`."""

    @classmethod
    def scaled(cls, shares: Shares, size: int) -> Layout:
        """Each window keeps its centre, with a side that can be halved often enough."""
        windows = [Window(0, 0, size)]
        for name in COMPONENTS[1:]:
            *corner, share = shares[name]
            side = _side_px(share, size)
            left, top = (round((start + share / 2) * size - side / 2) for start in corner)
            windows.append(
                Window(min(max(left, 0), size - side), min(max(top, 0), size - side), side)
            )
        return cls(size, tuple(windows))

    @property
    def shares(self) -> Shares:
        named = zip(COMPONENTS[1:], self.windows[1:], strict=True)
        return {name: [value / self.size for value in window] for name, window in named}

    def cut(self, sketches: Tensor) -> list[Tensor]:
        """[N, 1, S, S] to the five components. The remainder is blank within the other four."""
        remainder = sketches.clone()
        for window in self.windows[1:]:
            window.of(remainder).fill_(1)
        return [remainder, *(window.of(sketches) for window in self.windows[1:])]

    def paste(self, maps: Sequence[Tensor]) -> Tensor:
        """Five of [N, C, side, side] to [N, C, S, S], each covering those before it."""
        merged = maps[0].clone()
        for name, window, part in zip(COMPONENTS[1:], self.windows[1:], maps[1:], strict=True):
            rows = round(window.side * _NOSE_ROWS_PASTED) if name == "nose" else window.side
            window.of(merged)[..., :rows, :] = part[..., :rows, :]
        return merged
