"""A run's directory: the host's layout, plus the sketches and what continuing needs."""

import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sketch_plugin.errors import UserError, blaming, is_out_of_memory
from sketch_plugin.files import atomic_writer, partial_path, remove_partials, write_atomically
from sketch_plugin.images import opened_image
from sketch_plugin.matching.selection import MOST_MATCHED, spread_sample
from sketch_plugin.sketches import Drawing
from sketch_plugin.training.config import TrainConfig
from torch_utils_ext.pickles import PickleError, Snapshot

STATE_VERSION = 1
_TRACED_PX = 512


@dataclass
class State:
    config: TrainConfig
    sketch_count: int
    step: int
    seconds: float
    method: dict[str, Any] | None
    """None before the first step."""
    statistics_bytes: int | None = None
    """How much of stats.jsonl was written by then."""


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = path / "source.pkl"
        self.final = path / "network-final.pkl"
        self.log = path / "log.txt"
        self.lock = path / ".lock"
        self._state = path / "training-state.pt"
        self._sketches = path / "sketches"
        self._strokes = path / "strokes.npz"
        self._statistics = path / "stats.jsonl"

    @classmethod
    def create(
        cls, outdir: Path, description: str, fill: Callable[["RunDirectory"], None]
    ) -> "RunDirectory":
        """Numbered after the runs already there, as the host does. It appears filled, or not."""
        outdir.mkdir(parents=True, exist_ok=True)
        remove_partials(outdir)
        partial = partial_path(outdir)
        try:
            partial.mkdir()
            fill(cls(partial))
            while True:
                taken = (re.match(r"\d+", run.name) for run in outdir.iterdir() if run.is_dir())
                number = max((int(match[0]) for match in taken if match), default=-1) + 1
                path = outdir / f"{number:05d}-{description}"
                try:
                    return cls(partial.rename(path))
                except OSError:
                    if not path.is_dir():  # Otherwise another run has just taken the name.
                        raise
        except OSError as error:
            raise UserError(f"{outdir}: {error.strerror or error}") from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def save_options(self, config: TrainConfig) -> None:
        write_atomically(self.path / "training_options.json", describe(config).encode())

    def save_sketches(self, sketches: Tensor, names: Sequence[str]) -> None:
        self._sketches.mkdir()
        for index, (sketch, name) in enumerate(zip(sketches, names, strict=True)):
            # No atomic write for each of thousands: the directory appears only when whole.
            Image.fromarray(sketch[0].numpy()).save(self._sketches / f"{index:06d}-{name}.png")

    def load_sketches(self, count: int) -> Tensor:
        paths = sorted(self._sketches.glob("[0-9]*.png"))
        if len(paths) != count:
            raise UserError(f"{self._sketches}: holds {len(paths)} of the run's {count} sketches")
        sketches = []
        for path in paths:
            with blaming(path), opened_image(path.read_bytes()) as image:
                sketches.append(np.asarray(image))
        return torch.from_numpy(np.stack(sketches))[:, None]

    def save_drawings(self, drawings: Sequence[Drawing]) -> None:
        """A small model's `sketches/` are too coarse to match by."""
        segments = [drawing.segments for drawing in drawings]
        np.savez(self._strokes, *segments, names=[drawing.name for drawing in drawings])

    def load_drawings(self) -> list[Drawing]:
        if not self._strokes.exists():  # The first release kept the pictures alone.
            paths = spread_sample(sorted(self._sketches.glob("[0-9]*.png")), MOST_MATCHED)
            return [_traced(path) for path in paths]
        try:
            with np.load(self._strokes) as arrays:
                return [
                    Drawing(str(name), arrays[f"arr_{n}"]) for n, name in enumerate(arrays["names"])
                ]
        except Exception as error:  # Damaged bytes can raise nearly anything.
            raise UserError(
                f"{self._strokes}: is damaged; delete it, and continue again"
            ) from error

    def save_state(self, state: State) -> None:
        contents = {**vars(state), "version": STATE_VERSION, "config": asdict(state.config)}
        written = self._statistics.stat().st_size if self._statistics.exists() else 0
        contents["statistics_bytes"] = written
        with atomic_writer(self._state) as file:
            torch.save(contents, file)

    def require_state(self) -> None:
        if not self._state.is_file():
            raise UserError(
                f"{self.path}: has no {self._state.name}, so it is no run that can be continued; "
                "to start from a model, name its .pkl file"
            )

    def load_state(self) -> State:
        self.require_state()
        try:
            with zipfile.ZipFile(self._state) as archive:  # torch ignores its own checksums.
                if archive.testzip():
                    raise zipfile.BadZipFile
            contents = torch.load(self._state, map_location="cpu", weights_only=True)
            if contents.pop("version") > STATE_VERSION:
                raise UserError(f"{self._state}: was written by a newer release; upgrade")
            return State(**{**contents, "config": TrainConfig(**contents["config"])})
        except Exception as error:  # Damaged bytes can raise nearly anything.
            if isinstance(error, UserError | PermissionError) or is_out_of_memory(error):
                raise
            raise UserError(f"{self._state}: is damaged; start anew from a snapshot") from error

    def rewind(self, state: State) -> None:
        """Drops what a killed run half wrote, and the ticks that will be run again."""
        remove_partials(self.path, older_than_s=0)
        size = state.statistics_bytes
        if (
            size is not None
            and self._statistics.exists()
            and self._statistics.stat().st_size > size
        ):
            os.truncate(self._statistics, size)

    def snapshot_path(self, snapshot: Snapshot, step: int, batch: int) -> Path:
        """Never another model's. A killed run, once continued, may make the same one again."""
        path = self.path / f"network-snapshot-{step * batch // 1000:06d}.pkl"
        taken = path.exists() and not _holds(path, snapshot)
        return path.with_stem(f"{path.stem}-step{step}") if taken else path

    def append_statistics(self, line: Mapping[str, Any]) -> None:
        try:
            with self._statistics.open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._statistics)) from error


def _traced(path: Path) -> Drawing:
    from sketch_plugin.sketches.centre_lines import centre_lines  # Slow to import.

    with blaming(path), opened_image(path.read_bytes()) as image:
        ink = np.asarray(image.resize((_TRACED_PX, _TRACED_PX), Image.Resampling.BICUBIC)) < 128
    segments = centre_lines(ink) / _TRACED_PX if ink.any() else np.full((1, 2, 2), 0.5)
    return Drawing(path.stem.partition("-")[2], segments.astype(np.float32))


def _holds(path: Path, snapshot: Snapshot) -> bool:
    """By the generator's weights: equal models do not pickle to equal bytes."""
    try:
        old, new = (dict(s.contents["G_ema"].tensors()) for s in (Snapshot.read(path), snapshot))
    except PickleError:
        return False
    return old.keys() == new.keys() and all(torch.equal(old[name], new[name]) for name in old)


def describe(config: TrainConfig) -> str:
    return json.dumps({**asdict(config), "total_steps": config.total_steps}, indent=2)
