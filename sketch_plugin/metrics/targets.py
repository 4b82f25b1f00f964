"""The sketches that a score is taken against: a user's files, or those of a model's run."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.matching.selection import spread_sample
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.plugins import load_plugins
from sketch_plugin.sketches import Drawing, Placement, read_drawings, render
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.directory import RunDirectory
from sketch_plugin.training.preparation import choose_extractor


@dataclass(frozen=True)
class SketchFiles:
    """A sketch file, folder or zip, prepared as training would prepare it."""

    path: Path
    extractor: str = TrainConfig.sketch_extractor
    placement: Placement = TrainConfig.sketch_placement

    def drawings(self) -> list[Drawing]:
        return spread_sample(read_drawings([self.path], self.placement))

    def closeness(self, size: int, device: torch.device) -> Closeness:
        extractor = choose_extractor(self.extractor, load_plugins().hook)
        sketches = torch.from_numpy(render(self.drawings(), size, extractor.stroke_width_px(size)))
        return Closeness(sketches[:, None], extractor, device)


@dataclass(frozen=True)
class RunSketches:
    """What a run was tuned to."""

    folder: Path
    sketches: Tensor
    extractor: str
    label: int | None
    """The one class that it tuned, if it did not tune all."""

    @classmethod
    def beside(cls, model: str | Path) -> "RunSketches | None":
        """None unless the model lies in the directory of a run that had sketches."""
        folder = Path(model).parent
        options, files = folder / "training_options.json", (folder / "sketches").glob("[0-9]*.png")
        if not options.is_file() or not (count := len(list(files))):
            return None
        try:
            config = json.loads(options.read_bytes())
            sketches = RunDirectory(folder).load_sketches(count)
            return cls(folder, sketches, config["sketch_extractor"], config["sketch_class"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{folder}: its sketches or options are damaged ({error})") from error

    def closeness(self, size: int, device: torch.device) -> Closeness:
        if self.sketches.shape[1:] != (1, size, size):
            raise UserError(f"{self.folder}: its sketches are not those of a model of {size} px")
        return Closeness(
            self.sketches, choose_extractor(self.extractor, load_plugins().hook), device
        )
