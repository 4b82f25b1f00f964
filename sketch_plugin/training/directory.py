"""A run's directory: the host's layout, plus the sketches and what continuing needs."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer, write_atomically
from sketch_plugin.training.config import TrainConfig

STATE_VERSION = 1


@dataclass
class State:
    config: TrainConfig
    sketch_count: int
    step: int
    seconds: float
    method: dict[str, Any] | None
    """None before the first step."""


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = path / "source.pkl"
        self.final = path / "network-final.pkl"
        self.log = path / "log.txt"
        self.lock = path / ".lock"
        self._state = path / "training-state.pt"
        self._sketches = path / "sketches"

    @classmethod
    def create(cls, outdir: Path, description: str) -> "RunDirectory":
        """Numbered after the runs already there, as the host does."""
        outdir.mkdir(parents=True, exist_ok=True)
        while True:
            taken = (re.match(r"\d+", run.name) for run in outdir.iterdir() if run.is_dir())
            number = max((int(match[0]) for match in taken if match), default=-1) + 1
            path = outdir / f"{number:05d}-{description}"
            try:
                path.mkdir()
            except FileExistsError:
                if not path.is_dir():
                    raise
            else:
                return cls(path)

    def save_options(self, config: TrainConfig) -> None:
        write_atomically(self.path / "training_options.json", describe(config).encode())

    def save_sketches(self, sketches: Tensor, names: Sequence[str]) -> None:
        self._sketches.mkdir()
        for index, (sketch, name) in enumerate(zip(sketches, names, strict=True)):
            # No atomic write for each of thousands: the state file that follows vouches for all.
            Image.fromarray(sketch[0].numpy()).save(self._sketches / f"{index:06d}-{name}.png")

    def load_sketches(self, count: int) -> Tensor:
        paths = sorted(self._sketches.glob("[0-9]*.png"))
        if len(paths) != count:
            raise UserError(f"{self._sketches}: holds {len(paths)} of the run's {count} sketches")
        return torch.from_numpy(np.stack([np.asarray(Image.open(path)) for path in paths]))[:, None]

    def save_state(self, state: State) -> None:
        contents = {**vars(state), "version": STATE_VERSION, "config": asdict(state.config)}
        with atomic_writer(self._state) as file:
            torch.save(contents, file)

    def load_state(self) -> State:
        if not self._state.is_file():
            raise UserError(
                f"{self.path}: has no {self._state.name}, so it is no run that can be continued; "
                "to start from a model, name its .pkl file"
            )
        try:
            contents = torch.load(self._state, map_location="cpu", weights_only=True)
            if contents.pop("version") > STATE_VERSION:
                raise UserError(f"{self._state}: was written by a newer release; upgrade")
            return State(**{**contents, "config": TrainConfig(**contents["config"])})
        except UserError:
            raise
        except Exception as error:  # Damaged bytes can raise nearly anything.
            raise UserError(f"{self._state}: is damaged; start anew from a snapshot") from error

    def snapshot_path(self, step: int, batch: int) -> Path:
        path = self.path / f"network-snapshot-{step * batch // 1000:06d}.pkl"
        return path.with_stem(f"{path.stem}-step{step}") if path.exists() else path

    def append_statistics(self, line: Mapping[str, Any]) -> None:
        with (self.path / "stats.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")


def describe(config: TrainConfig) -> str:
    return json.dumps({**asdict(config), "total_steps": config.total_steps}, indent=2)
