"""Writes sketches as training will see them."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch

from sketch_plugin.errors import UserError
from sketch_plugin.listing import spare_inputs
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.plugins import load_plugins
from sketch_plugin.sketches import Placement, read_drawings, render
from sketch_plugin.training.preparation import choose_extractor


def save_prepared(
    paths: Sequence[Path], size: int, out: Path, extractor: str, placement: Placement
) -> int:
    """To one sheet if `out` ends in .png, else to a file each in that folder. Returns the count."""
    if out.suffix.lower() not in ("", ".png") and not out.is_dir():
        raise UserError(f"{out}: --out takes a .png file or a folder")
    drawings = read_drawings(paths, placement)
    width = choose_extractor(extractor, load_plugins().hook).stroke_width_px(size)
    sketches = render(drawings, size, width)
    if out.suffix.lower() == ".png":
        rows = torch.from_numpy(sketches)[:, None].split(math.ceil(math.sqrt(len(sketches))))
        pictures = {out: tile([to_signed(row) for row in rows])[..., 0]}
    else:
        targets = (out / f"{drawing.name}.png" for drawing in drawings)
        pictures = dict(zip(targets, sketches, strict=True))
    spare_inputs(paths, filter(Path.exists, pictures), "--out")
    for target, pixels in pictures.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        save_png(pixels, target)
    return len(drawings)
