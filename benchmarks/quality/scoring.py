"""Runs one method on one task, and scores the result."""

import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.quality.base import Base, Result, Scores
from benchmarks.quality.tasks import Task
from benchmarks.timing import measured
from sketch_plugin.files import atomic_writer

_BASELINES = ("source", "ceiling", "chamfer")
_FLAGS = {"fast": "--sketch-method fast", "paper": "--sketch-method paper --snap 3"}


class Row(NamedTuple):
    task: Task
    method: str
    scores: Scores
    pictures: Tensor
    verdict: str


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text)


def _verdict(run: Path) -> str:
    report = run / "report.json"
    return str(json.loads(report.read_text()).get("verdict", "")) if report.exists() else ""


def _best_snapshot(base: Base, task: Task, run: Path, seconds: float) -> Result:
    """By Frechet distance, as the paper reports its own, and with the time that it took."""
    ticks = [json.loads(line) for line in (run / "stats.jsonl").read_text().splitlines()]
    clock = {int(t["Progress/kimg"]["mean"]): t["Timing/total_sec"]["mean"] for t in ticks}
    results = []
    for path in sorted(run.glob("network-snapshot-*.pkl")):
        scores, shown = base.score_model(task, path)
        later = max(clock.values()) - clock[int(path.stem.split("-")[2])]
        results.append((scores | {"seconds": seconds - later}, shown))
    (run / "scores.json").write_text(json.dumps([scores for scores, _ in results], indent=1))
    return min(results, key=lambda result: result[0].get("frechet", -result[0]["hit"]))


def _trained(
    base: Base, task: Task, sketches: Path, sketchgan: list[str], flags: list[str]
) -> tuple[Scores, Tensor, str]:
    runs = sketches.with_name("runs")
    inputs = ["--outdir", runs, "--resume", base.model, "--sketch-data", sketches]
    seconds, peak = measured([*sketchgan, "train", *map(str, inputs), *flags])
    run = max(runs.iterdir())
    if any(flag.split("=")[-1] == "paper" for flag in flags):
        scores, shown = _best_snapshot(base, task, run, seconds)
    else:
        scores, shown = base.score_model(task, run / "network-final.pkl")
    return {"seconds": seconds, "peak GB": peak} | scores, shown, _verdict(run)


def scored(base: Base, task: Task, method: str, sketchgan: list[str], results: Path) -> Row | None:
    """Kept under `results`. None if the base has no such baseline."""
    path = results / slug(task.title) / slug(method) / "result.pt"
    if not path.exists():
        sketches = task.write_sketches(path.with_name("sketches"))
        if method not in _BASELINES:
            flags = shlex.split(_FLAGS.get(method, method))
            found = _trained(base, task, sketches, sketchgan, flags)
        elif result := base.baseline(method, task, sketches):
            found = (*result, "")
        else:
            return None
        with atomic_writer(path) as file:
            torch.save(found, file)
    return Row(task, method, *torch.load(path))
