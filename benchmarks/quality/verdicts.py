"""How often the verdict is "poor", for things that a model lacks and for things that it has.

A run judges its tuned model's samples. For hundreds of sketches that takes too long, so the first
table judges each sketch's best matches in the bank. The second checks it on a few whole runs.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import click
from torch import Tensor

from benchmarks.quality.caches import digest, kept
from benchmarks.quality.clothes import WORDS
from benchmarks.quality.face_sketches import face_sketches
from benchmarks.quality.scoring import slug
from benchmarks.quality.shoes import shoe_tasks
from benchmarks.quality.tasks import Task, as_read, draw, pen
from benchmarks.timing import SKETCHGAN, measured, print_row
from sketch_plugin.matching.bank import DEFAULT_SIZE, Bank
from sketch_plugin.matching.target import Target
from sketch_plugin.metrics.retrieval import default_matcher
from sketch_plugin.models import ready_generator
from sketch_plugin.sampling import device_of
from sketch_plugin.sketches import read_drawings
from sketch_plugin.training.verdict import read_report, verdict_of

# Most doodles of a cat are a round face, so the face generator is not said to lack them.
_ABSENT = {
    "faces": ("car", "church", "t-shirt", "shoe", "horse", "pants", "purse"),
    "bundled": ("car", "church", "face", "cat", "horse"),
    "shoes": ("car", "church", "face", "cat", "horse", "t-shirt", "pants", "purse"),
}
_SETS, _WHOLE_RUNS = 3, {"faces": 3, "bundled": 3}
_REHEARSED_BANK = 512

Judged = list[tuple[str, float, list[float]]]
"""For each set of four: its thing, its likeness, and that of each sketch."""


def _doodles(data: Path, words: Sequence[str], half: str, sets: int) -> Iterator[Task]:
    for word in words:
        folder = data / ("tasks/absent" if word in ("car", "church") else "quickdraw")
        drawings = read_drawings([folder / f"{word}.ndjson"])
        for turn in range(sets):
            sketches = pen(draw(drawings, half, 4, turn))
            yield Task(f"{word} {turn + 1}", word, "4 human", half, sketches)


def _present(data: Path, base: str, half: str, sets: int) -> list[Task]:
    if base == "bundled":
        return list(_doodles(data, list(WORDS), half, sets))
    if base == "shoes":
        return [task for task in shoe_tasks(data) if task.half == half and len(task.sketches) == 4]
    return [
        Task(f"{thing}-{hand}", thing, "4 sketches", half, four)
        for its_half, thing, hand, four in face_sketches(data)
        if its_half == half
    ]


class _Judge:
    """Opens the bank that `sketchgan train` would, if some result is not yet kept."""

    def __init__(self, model: Path, size: int) -> None:
        self._model, self._size = model, size

    @cached_property
    def _bank(self) -> Bank:
        generator = ready_generator(self._model)
        return Bank(generator, default_matcher(device_of(generator)), self._size)

    @cached_property
    def _points(self) -> Tensor:
        return self._bank.samples().points

    def __call__(self, tasks: Sequence[Task]) -> Judged:
        judged = []
        for task in tasks:
            target = Target(self._bank.matcher, self._points, as_read(task.sketches))
            each = target.reachable
            judged.append((task.thing, float(each[~target.left_out].mean()), each.tolist()))
        return judged


def _share(poor: Sequence[bool]) -> str:
    return f"{sum(poor) / len(poor):.2f} of {len(poor)}"


def _print_shares(title: str, absent: bool, judged: Judged) -> None:
    singles = [verdict_of(one) == "poor" for _, _, each in judged for one in each]
    sets = [verdict_of(likeness) == "poor" for _, likeness, _ in judged]
    wrong = Counter(t for (t, *_), poor in zip(judged, sets, strict=True) if poor != absent)
    misjudged = ", ".join(f"{thing} ({count})" for thing, count in wrong.items())
    print_row(title, "absent" if absent else "present", _share(singles), _share(sets), misjudged)


def _whole_run(train: list[str], task: Task, folder: Path) -> list[str]:
    sketches, runs = task.write_sketches(folder / "sketches"), folder / "runs"
    measured([*train, "--sketch-data", str(sketches), "--outdir", str(runs)])
    report = read_report(max(runs.iterdir()))
    poor = [sketch["verdict"] == "poor" for sketch in report["sketches"]]
    return [report["verdict"], f"{report['likeness']:.2f}", f"{sum(poor)} of {len(poor)}"]


def score_verdicts(
    models: Mapping[str, Path], data: Path, halves: Sequence[str], results: Path, rehearse: bool
) -> int:
    """Returns how many runs failed."""
    size, sets = (_REHEARSED_BANK, 1) if rehearse else (DEFAULT_SIZE, _SETS)
    folders = {base: results / f"{base}-{digest(model)}" for base, model in models.items()}
    click.echo("\nverdicts: the share called poor, by the bank's best matches, with no tuning\n")
    print_row("Model", "Things", "Single sketches", "Sets of four", "Sets misjudged", header=True)
    of_bank = {}
    for base, model in models.items():
        judge = _Judge(model, size)
        for half in halves:
            for absent, tasks in {
                True: list(_doodles(data, _ABSENT[base], half, sets)),
                False: _present(data, base, half, sets),
            }.items():
                path = folders[base] / f"{half}-{'absent' if absent else 'present'}.pt"
                judged = kept(path, partial(judge, tasks))
                _print_shares(f"{half}: {base}", absent, judged)
                for task, (_, likeness, _) in zip(tasks, judged, strict=True):
                    of_bank[base, task.title] = likeness

    click.echo("\nWhole runs of `sketchgan train` on absent things, by their report.json\n")
    columns = "Verdict", "Likeness", "Poor sketches", "Likeness by the bank"
    print_row("Model", "Task", *columns, header=True)
    failures = 0
    for base, model in models.items():
        train = [*SKETCHGAN, "train", "--resume", str(model), *[f"--sketch-bank={size}"] * rehearse]
        words = _ABSENT[base][: _WHOLE_RUNS.get(base, 0)][: 1 if rehearse else None]
        for task in (task for half in halves for task in _doodles(data, words, half, 1)):
            folder = folders[base] / slug(task.title)
            try:
                cells = kept(folder / "result.pt", partial(_whole_run, train, task, folder))
            except RuntimeError as error:
                failures += 1
                cells = [str(error), "", ""]
            print_row(base, task.title, *cells, f"{of_bank[base, task.title]:.2f}")
    return failures
