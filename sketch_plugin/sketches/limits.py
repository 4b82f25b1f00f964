"""Sizes past which input is refused. `docs/sketches.md` lists them."""

from .drawing import BadSketch

MB = 1_000_000

FILE_BYTES = 500 * MB
ZIP_EXPANDED_BYTES = 4000 * MB
IMAGE_PIXELS = 120_000_000
SVG_BYTES = 20 * MB
SVG_DEPTH = 100
NDJSON_LINE_BYTES = 5 * MB
SKETCHES = 250_000
RENDERED_BYTES = 8000 * MB


def require_at_most(amount: int, limit: int, unit: str, fix: str) -> None:
    if amount > limit:
        raise BadSketch(f"{amount:,} {unit} is over the limit of {limit:,}; {fix}")
