"""The main job, on a bundled model and bundled sketches."""

from pathlib import Path

import torch
import torch.nn.functional as F

from sketch_plugin.models import load_generator
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.sampling import render, seeded_inputs
from sketch_plugin.sketches import read_drawings
from sketch_plugin.sketches import render as render_sketches
from sketch_plugin.training.api import train

BUNDLED_MODEL = Path(__file__).parent / "bundled" / "fashion-32.pkl"
BUNDLED_SKETCHES = Path(__file__).parent / "bundled" / "sketches"

_COLUMNS, _ROWS, _CELL_PX = 12, 2, 96


def run_demo(outdir: Path, steps: int | None = None) -> Path:
    """Returns the path of a picture of the sketches, the model before, and the model after."""
    sketches = BUNDLED_SKETCHES / "boots"
    tuned = train(outdir=outdir, resume=BUNDLED_MODEL, sketch_data=sketches, sketch_steps=steps)
    assert tuned is not None
    drawn = render_sketches(read_drawings([sketches]), _CELL_PX, stroke_width_px=2.5)
    rows = [to_signed(torch.from_numpy(drawn)[:, None])]
    for model in (BUNDLED_MODEL, tuned):
        generator = load_generator(model)
        pictures = render(generator, *seeded_inputs(generator, _COLUMNS * _ROWS, seed=0))
        rows += F.interpolate(pictures, _CELL_PX, mode="bicubic").split(_COLUMNS)
    picture = tuned.with_name("before-after.png")
    save_png(tile(rows), picture)
    return picture
