"""The picture grids of a run directory."""

from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.files import copy_atomically
from sketch_plugin.pictures import labelled_sheet, save_png, tile, to_signed
from sketch_plugin.sampling import render, seeded_inputs
from sketch_plugin.sketches import render as render_drawings
from sketch_plugin.training.run import Run
from torch_utils_ext.networks import Generator

_SHEET_WIDTH_PX = 2048
_COMPARISON_WIDTH_PX, _SMALLEST_CELL_PX, _COMPARISON_ROWS = 1536, 96, 2


class Previews:
    """Every grid shows the same latents, so that it can be compared with the last."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        self.columns = min(max(_SHEET_WIDTH_PX // run.source_generator.img_resolution, 4), 16)
        self.count = self.columns**2 // 2
        self.inputs = seeded_inputs(run.source_generator, self.count, run.config.seed)

    def _fitted(self, images: Tensor) -> Tensor:
        """To the sheet's width. Writing 1024 px cells would take longer than tuning does."""
        return F.adaptive_avg_pool2d(images, min(images.shape[-1], _SHEET_WIDTH_PX // self.columns))

    def _save(self, images: Tensor, name: str) -> None:
        save_png(tile(self._fitted(images).split(self.columns)), self.folder / name)

    @cached_property
    def _before(self) -> Tensor:
        return self._fitted(render(self.run.source_generator, *self.inputs))

    def save_start(self) -> None:
        self._save(self._before, "fakes_init.png")
        if (photos := self.run.photos) is None:
            copy_atomically(self.folder / "fakes_init.png", self.folder / "reals.png")
            return
        spread = range(0, len(photos), max(len(photos) // self.count, 1))[: self.count]
        reals = torch.stack([torch.tensor(photos[i][0]) for i in spread])
        self._save(to_signed(reals), "reals.png")

    @torch.no_grad()
    def save(self, generator: Generator, kimg: int) -> None:
        self._after = fakes = self._fitted(render(generator, *self.inputs))
        self._save(fakes, f"fakes{kimg:06d}.png")
        if self.run.sketches is not None:
            rows = [self._fitted(to_signed(self.run.sketches[: self.columns]))]
            for row in fakes.split(self.columns)[:2]:
                rows += [row, self.run.extract(row.to(self.run.device))]
            save_png(tile(rows), self.folder / f"sketches{kimg:06d}.png")

    def save_comparison(self) -> Path:
        """The one picture to look at: the sketches, and the same latents before and now."""
        columns = min(self.count, _COMPARISON_WIDTH_PX // _SMALLEST_CELL_PX, 2 * self.columns)
        cell_px, shown = _COMPARISON_WIDTH_PX // columns, columns * _COMPARISON_ROWS
        bands = {
            "Before": self._before[:shown],
            "After, from the same latents": self._after[:shown],
        }
        if self.run.drawings:
            drawn = render_drawings(self.run.drawings[:columns], cell_px, stroke_width_px=2)
            bands = {"Sketches": to_signed(torch.from_numpy(drawn))[:, None], **bands}
        save_png(labelled_sheet(bands, cell_px, columns), path := self.folder / "before-after.png")
        return path
