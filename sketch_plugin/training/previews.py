"""The picture grids of a run directory."""

from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.files import copy_atomically
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.sampling import render, seeded_inputs
from sketch_plugin.training.run import Run
from torch_utils_ext.networks import Generator

_SHEET_WIDTH_PX = 2048


class Previews:
    """Every grid shows the same latents, so that it can be compared with the last."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        self.columns = min(max(_SHEET_WIDTH_PX // run.source_generator.img_resolution, 4), 16)
        self.count = self.columns**2 // 2
        self.inputs = seeded_inputs(run.source_generator, self.count, run.config.seed)

    def _save(self, images: Tensor, name: str) -> None:
        save_png(tile(images.split(self.columns)), self.folder / name)

    def save_start(self) -> None:
        self._save(render(self.run.source_generator, *self.inputs), "fakes_init.png")
        if (photos := self.run.photos) is None:
            copy_atomically(self.folder / "fakes_init.png", self.folder / "reals.png")
            return
        spread = range(0, len(photos), max(len(photos) // self.count, 1))[: self.count]
        reals = torch.stack([torch.tensor(photos[i][0]) for i in spread])
        self._save(to_signed(reals), "reals.png")

    @torch.no_grad()
    def save(self, generator: Generator, kimg: int) -> None:
        fakes = render(generator, *self.inputs)
        self._save(fakes, f"fakes{kimg:06d}.png")
        if self.run.sketches is not None:
            rows = [to_signed(self.run.sketches[: self.columns])]
            for row in fakes.split(self.columns)[:2]:
                rows += [row, self.run.extract(row.to(self.run.device))]
            save_png(tile(rows), self.folder / f"sketches{kimg:06d}.png")
