"""The main job, on a bundled model and bundled sketches."""

from pathlib import Path
from typing import Any

import torch

from sketch_plugin.models import load_generator
from sketch_plugin.pictures import labelled_sheet, save_png, to_signed
from sketch_plugin.sampling import render, seeded_inputs
from sketch_plugin.sketches import read_drawings
from sketch_plugin.sketches import render as render_sketches
from sketch_plugin.training.api import train

BUNDLED_MODEL = Path(__file__).parent / "bundled" / "fashion-32.pkl"
BUNDLED_SKETCHES = Path(__file__).parent / "bundled" / "sketches"

_COLUMNS, _ROWS, _CELL_PX = 14, 2, 64


def run_demo(outdir: Path, **options: Any) -> Path:
    """Returns the path of a picture of the sketches, the model before, and the model after."""
    sketches = BUNDLED_SKETCHES / "boots"
    tuned = train(outdir=outdir, resume=BUNDLED_MODEL, sketch_data=sketches, **options)
    assert tuned is not None
    drawn = render_sketches(read_drawings([sketches]), _CELL_PX, stroke_width_px=2)
    bands = {"Sketches": to_signed(torch.from_numpy(drawn)[:, None])}
    for title, model in {"Before": BUNDLED_MODEL, "After, from the same latents": tuned}.items():
        generator = load_generator(model)
        bands[title] = render(generator, *seeded_inputs(generator, _COLUMNS * _ROWS, seed=0))
    picture = tuned.with_name("before-after.png")
    save_png(labelled_sheet(bands, _CELL_PX, _COLUMNS), picture)
    return picture
