"""Sizes past which sketches and photos are refused. `docs/limits.md` lists them."""

from sketch_plugin.errors import BadInput

MB = 1_000_000

FILE_BYTES = 500 * MB
IMAGE_PIXELS = 120_000_000
CLASSES = 100_000
SKETCHES = 250_000
ZIP_EXPANDED_BYTES = 4000 * MB
RENDERED_BYTES = 8000 * MB
SVG_BYTES = 20 * MB
SVG_DEPTH = 100
SVG_DRAWING_SECONDS = 15
SVG_DRAWING_BYTES = 1000 * MB
NDJSON_LINE_BYTES = 5 * MB
STROKE_LENGTH_IN_FRAMES = 5000


def require_at_most(amount: int, limit: int, unit: str, fix: str) -> None:
    if amount > limit:
        raise BadInput(f"{amount:,} {unit} is over the limit of {limit:,}; {fix}")
