"""The face tasks' sketches: model-drawn ones, and artists' from FS2K."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.quality import held
from benchmarks.quality.doodles import doodle
from benchmarks.quality.tasks import scans

_ON_FILE = ("glasses", "hat", "long-hair", "turned-left", "laugh", "bald")
_DOODLED = {
    "open": {
        "sunglasses": "child",
        "beard": "cartoon",
        "turned-right": "careful",
        "shut-mouth": "scratchy",
    },
    "held": held.DOODLED,
}
# Model-labelled: sketches that show the thing plainly, each set in all three of FS2K's styles.
# Numbers that leave 2 when divided by 3 are kept for the held tasks.
_FS2K = {
    "open": {
        "hat": (46, 355, 880, 555),
        "beard": (385, 724, 687, 889),
        "long-hair": (357, 90, 870, 684),
        "bald": (846, 168, 289, 4),
    },
    "held": held.FS2K,
}


def face_sketches(data: Path) -> Iterator[tuple[str, str, str, list[np.ndarray]]]:
    """For each task: its half, the thing, who drew it, and four sketches."""
    for thing in _ON_FILE:
        paths = sorted((data / "tasks" / "faces" / thing).glob("*.png"))
        yield "open", thing, "plain", [np.asarray(Image.open(path)) for path in paths]
    for half in _DOODLED:
        for thing, hand in _DOODLED[half].items():
            yield half, thing, hand, [doodle(thing, hand, seed) for seed in range(4)]
        for thing, numbers in _FS2K[half].items():
            stems = [f"{number:04d}" for number in numbers]
            yield half, thing, "fs2k", scans(data / "photos" / "fs2k_train.zip", stems)
