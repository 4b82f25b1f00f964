"""Scores a model that is cheap enough to draw a thousand samples from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.quality.base import SEED, SHOWN, Base, Result
from benchmarks.quality.tasks import Task
from sketch_plugin.extractors.contour import Contour
from sketch_plugin.metrics import (
    chamfer_shift,
    coverage,
    frechet_distance,
    look_kept,
    precision_recall,
)
from sketch_plugin.models import load_generator
from sketch_plugin.pictures import to_signed
from sketch_plugin.sampling import batch_size, seeded_inputs, synthesise
from sketch_plugin.sketches import read_drawings, render
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, use_ops

_SAMPLES, _POOL = 1000, 16384


class Target(NamedTuple):
    hits: Callable[[Tensor], Tensor]
    """From the judge's outputs to whether each picture shows what was drawn."""
    reals: Tensor
    """The judge's features of reference pictures that do."""


def in_float32(model: Path) -> Generator:
    return use_ops(load_generator(model), FusedOps())


def pictures(generator: Generator, w: Tensor) -> Tensor:
    return torch.cat([synthesise(generator, part) for part in w.split(batch_size(generator))])


@dataclass
class SmallBase(Base):
    read: Callable[[Tensor], tuple[Tensor, Tensor]]
    """The judge: from pictures to features and outputs."""
    targets: dict[str, Target]

    def __post_init__(self) -> None:
        self._source = in_float32(self.model)
        self._z, _ = seeded_inputs(self._source, _POOL, SEED)
        self._w = self._source.mapping.w(self._z, None)

    @cached_property
    def _before(self) -> Tensor:
        return pictures(self._source, self._w[:_SAMPLES])

    @cached_property
    def _pool(self) -> tuple[Tensor, Tensor]:
        """Many source samples: the judge's outputs, and their sketches."""
        parts = (pictures(self._source, w) for w in self._w.split(256))
        outputs, lines = zip(*((self.read(p)[1], Contour()(p)) for p in parts), strict=True)
        return torch.cat(outputs), torch.cat(lines)

    def _score(self, task: Task, after: Tensor) -> Result:
        hits, reals = self.targets[task.thing]
        features, outputs = self.read(after)
        precision, recall = precision_recall(reals, features)
        scores = {
            "hit": hits(outputs).float().mean().item(),
            "frechet": frechet_distance(reals, features),
            "precision": precision,
            "recall": recall,
            "coverage": coverage(reals, features),
            **look_kept(self._before[: len(after)], after),
        }
        return scores, after[:SHOWN].clone()

    def baseline(self, name: str, task: Task, sketches: Path) -> Result:
        if name == "source":
            return self._score(task, self._before)
        outputs, lines = self._pool
        if name == "ceiling":
            w = self._w[self.targets[task.thing].hits(outputs)]
        else:
            size = self._source.img_resolution
            drawn = render(read_drawings([sketches]), size, Contour.drawn_width_px)
            w = self._w + chamfer_shift(self._w, lines, to_signed(torch.from_numpy(drawn))[:, None])
        return self._score(task, pictures(self._source, w[:_SAMPLES]))

    def score_model(self, task: Task, path: Path) -> Result:
        # Through its own synthesis, which is where a shift of w is kept.
        tuned = in_float32(path)
        return self._score(task, pictures(tuned, tuned.mapping.w(self._z[:_SAMPLES], None)))
