"""The main job, on a bundled model and bundled sketches."""

from pathlib import Path
from typing import Any

from sketch_plugin.training.api import train

BUNDLED_MODEL = Path(__file__).parent / "bundled" / "fashion-32.pkl"
BUNDLED_SKETCHES = Path(__file__).parent / "bundled" / "sketches"


def run_demo(outdir: Path, **options: Any) -> Path:
    """Returns the path of a picture of the sketches, the model before, and the model after."""
    sketches = BUNDLED_SKETCHES / "boots"
    tuned = train(outdir=outdir, resume=BUNDLED_MODEL, sketch_data=sketches, **options)
    assert tuned is not None
    return tuned.with_name("before-after.png")
