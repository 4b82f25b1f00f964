"""A task, and the ways to make its sketches.

Methods are tuned on the `open` half alone. The `held` half is scored once, at the end.
"""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from sketch_plugin.extractors.contour import Contour
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import Drawing, read_drawings, render

HALVES = ("open", "held")
# Strokes are handed over as files of this size, as a user's would be.
CANVAS_PX = 256


@dataclass(frozen=True)
class Task:
    name: str
    thing: str
    """What the judge looks for."""
    kind: str
    """Such as "4 human" or "5 extracted"."""
    half: str
    sketches: Sequence[np.ndarray]
    """Each is uint8 [H, W]."""
    extra: bool = False
    """Left out unless asked for, to keep the whole run short."""

    @property
    def title(self) -> str:
        return f"{self.half}: {self.name}, {self.kind}"

    def write_sketches(self, folder: Path) -> Path:
        return _written(self.sketches, folder)


def _written(sketches: Sequence[np.ndarray], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(sketches):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def as_read(sketches: Sequence[np.ndarray]) -> list[Drawing]:
    """What a run would make of their files."""
    with tempfile.TemporaryDirectory() as folder:
        return read_drawings([_written(sketches, Path(folder))])


def draw(drawings: Sequence[Drawing], half: str, count: int, turn: int) -> list[Drawing]:
    """From a Quick, Draw! file: its even lines are open, and its odd lines held.

    Single sketches come from the end, so that they are not those of the first sets of four.
    """
    own = drawings[HALVES.index(half) :: 2]
    first = -1 - turn if count == 1 else count * turn
    return [own[(first + index) % len(own)] for index in range(count)]


def pen(drawings: Sequence[Drawing]) -> list[np.ndarray]:
    return list(render(drawings, CANVAS_PX, 3.0))


def outlines(pixels: Tensor) -> list[np.ndarray]:
    lines = F.interpolate(Contour()(to_signed(pixels)), CANVAS_PX, mode="bicubic")
    return list(np.where(lines[:, 0] < 0, 0, 255).astype(np.uint8))


def scans(archive: Path, stems: Sequence[str]) -> list[np.ndarray]:
    """From the archive's `sketches/`, as they are: with their paper, margins and facing."""
    with zipfile.ZipFile(archive) as files:
        pictures = (Image.open(files.open(f"sketches/{stem}.jpg")) for stem in stems)
        return [np.asarray(picture.convert("L")) for picture in pictures]
