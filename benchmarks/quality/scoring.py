"""Runs one method on one task, and scores the result."""

import json
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from benchmarks.quality.tasks import Base, Task
from benchmarks.timing import SKETCHGAN, measured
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

SAMPLES, _POOL = 1000, 16384
Scores = dict[str, float]


class Scorer:
    """Untruncated samples in float32, from the same latents for every method."""

    def __init__(self, base: Base, model: Path) -> None:
        self.base, self.model = base, model
        self.source = use_ops(load_generator(model), FusedOps())
        self.z, _ = seeded_inputs(self.source, _POOL, seed=12345)
        self.pool_w = self.source.mapping.w(self.z, None)
        self.before = self.pictures(self.pool_w[:SAMPLES])

    def pictures(self, w: Tensor, generator: Generator | None = None) -> Tensor:
        parts = w.split(batch_size(self.source))
        return torch.cat([synthesise(generator or self.source, part) for part in parts])

    @cached_property
    def _pool(self) -> tuple[Tensor, Tensor]:
        """Many source samples: the judge's outputs, and their sketches."""
        pictures = self.pictures(self.pool_w)
        return self.base.judge.read(pictures)[1], torch.cat(
            list(map(Contour(), pictures.split(256)))
        )

    def score_model(self, task: Task, path: Path) -> tuple[Scores, Tensor]:
        # Through its own synthesis, which is where a shift of w is kept.
        tuned = use_ops(load_generator(path), FusedOps())
        return self.score(task, tuned.mapping.w(self.z[:SAMPLES], None), tuned)

    def score(
        self, task: Task, w: Tensor, generator: Generator | None = None
    ) -> tuple[Scores, Tensor]:
        pictures = self.pictures(w, generator)
        features, outputs = self.base.judge.read(pictures)
        precision, recall = precision_recall(task.reals, features)
        scores = {
            "hit": task.hits(outputs).float().mean().item(),
            "frechet": frechet_distance(task.reals, features),
            "precision": precision,
            "recall": recall,
            "coverage": coverage(task.reals, features),
            **look_kept(self.before[: len(w)], pictures),
        }
        return scores, pictures[:10].clone()

    def baseline(self, name: str, task: Task, sketches: Path) -> tuple[Scores, Tensor]:
        w = self.pool_w[:SAMPLES]
        if name == "ceiling":
            w = self.pool_w[task.hits(self._pool[0])][:SAMPLES]
        if name == "chamfer":
            drawn = render(
                read_drawings([sketches]), self.source.img_resolution, Contour.drawn_width_px
            )
            w = w + chamfer_shift(
                self.pool_w, self._pool[1], to_signed(torch.from_numpy(drawn))[:, None]
            )
        return self.score(task, w)

    def trained(self, flags: list[str], task: Task, sketches: Path) -> tuple[Scores, Tensor]:
        """At the run's best snapshot by Frechet distance, as the paper reports its own."""
        runs = sketches.with_name("runs")
        inputs = ["--outdir", runs, "--resume", self.model, "--sketch-data", sketches]
        seconds, peak = measured([*SKETCHGAN, "train", *inputs, *flags])
        run = max(runs.iterdir())
        ticks = [json.loads(line) for line in (run / "stats.jsonl").read_text().splitlines()]
        clock = {int(t["Progress/kimg"]["mean"]): t["Timing/total_sec"]["mean"] for t in ticks}
        results = []
        for path in sorted(run.glob("network-snapshot-*.pkl")):
            scores, shown = self.score_model(task, path)
            later = max(clock.values()) - clock[int(path.stem.split("-")[2])]
            results.append(({**scores, "seconds": seconds - later, "peak GB": peak}, shown))
        (run / "scores.json").write_text(json.dumps([scores for scores, _ in results], indent=1))
        return min(results, key=lambda result: result[0]["frechet"])


def write_sketches(task: Task, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(task.sketches):
        Image.fromarray(pixels).save(folder / f"{index:03d}.png")
    return folder
