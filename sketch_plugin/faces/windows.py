"""Chooses the component windows for a set of faces, and pictures them."""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.faces.bank import evenly_spread
from sketch_plugin.faces.finder import shared_landmarks
from sketch_plugin.faces.layout import (
    COMPONENTS,
    PAPER_WINDOWS,
    Landmarks,
    Layout,
    Shares,
    landmarks_within,
    windows_around,
)
from sketch_plugin.faces.pairs import Pairs, load_pairs, sketches_of
from sketch_plugin.faces.settings import Settings
from sketch_plugin.listing import spare_inputs
from sketch_plugin.pictures import save_png, tile, to_signed

SAMPLE = 256
"""How many faces the fit looks at."""
_CELL_PX, _EXAMPLES = 256, 4
_COLOURS = ("red", "limegreen", "dodgerblue", "dodgerblue")


def given_windows(choice: str) -> Shares | None:
    """Those that `--windows` names, or None if they are to be fitted."""
    if choice in ("fit", "paper"):
        return PAPER_WINDOWS if choice == "paper" else None
    if not Path(choice).is_file():
        raise UserError(f"{choice}: no such file; --windows takes fit, paper or a JSON file")
    try:
        listed = json.loads(Path(choice).read_bytes())
        windows = {name: [float(share) for share in listed[name]] for name in COMPONENTS[1:]}
        for left, top, side in windows.values():
            if not (0 <= left < 1 and 0 <= top < 1 and 0 < side <= 1):
                raise ValueError
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"{choice}: must give [left, top, side] from 0 to 1 for each of "
            f"{', '.join(COMPONENTS[1:])}, as `sketchgan face windows` prints them"
        ) from error
    return windows


def arrange(pairs: Pairs, windows: Shares | None) -> tuple[Layout, Landmarks]:
    size = pairs.photos.shape[-1]
    sample = pairs.strokes[evenly_spread(range(len(pairs)), SAMPLE)]
    landmarks = shared_landmarks(sketches_of(sample))
    if windows is not None:
        return Layout.scaled(windows, size), landmarks or landmarks_within(windows)
    if landmarks is None:
        raise UserError(
            "the pictures do not agree on where the eyes and mouth are; align the faces, or set "
            "--windows to paper or to a file, and check with `sketchgan face windows`"
        )
    return Layout.scaled(windows_around(landmarks, size), size), landmarks


def picture(pairs: Pairs, layout: Layout, landmarks: Landmarks) -> NDArray[np.uint8]:
    """The mean face and a few others, above their sketches, with the windows and landmarks."""
    sample = pairs[evenly_spread(range(len(pairs)), SAMPLE)]
    shown, rows = evenly_spread(range(len(sample)), _EXAMPLES), []
    for pictures in (to_signed(sample.photos), sketches_of(sample.strokes)):
        row = torch.cat([pictures.mean(0, keepdim=True), pictures[shown]])
        rows.append(F.interpolate(row, _CELL_PX, mode="bilinear", antialias=True))
    sheet = Image.fromarray(tile(rows))
    pen = ImageDraw.Draw(sheet)
    for corner in np.ndindex(len(shown) + 1, len(rows)):
        for (*start, side), colour in zip(layout.shares.values(), _COLOURS, strict=True):
            near = np.add(corner, start) * _CELL_PX
            pen.rectangle([*near, *(near + side * _CELL_PX - 1)], outline=colour, width=2)
        for point in landmarks:
            pen.circle(tuple(np.add(corner, point) * _CELL_PX), 3, "orange")
    return np.asarray(sheet)


def check(settings: Settings, out: Path) -> Shares:
    """Writes the picture of the windows that training would use, and returns them."""
    settings = settings.resolved(on_gpu=best_device().type != "cpu")
    if out.suffix.lower() != ".png":
        raise UserError(f"{out}: --out takes a .png file")
    spare_inputs([Path(settings.data)] if settings.data else [], [out], "--out")
    given, pairs = given_windows(settings.windows), load_pairs(settings, SAMPLE)
    layout, landmarks = arrange(pairs, given)
    out.parent.mkdir(parents=True, exist_ok=True)
    save_png(picture(pairs, layout, landmarks), out)
    return layout.shares
