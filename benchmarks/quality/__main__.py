"""Scores methods on the fixed tasks; prints a table and writes a contact sheet for each base.

Results are kept under --work, so an interrupted run goes on, and slow rows can be run apart.
"""

import hashlib
import re
import shlex
import statistics
from collections import defaultdict
from pathlib import Path

import click
import torch

from benchmarks import fashion_mnist
from benchmarks.quality import tasks
from benchmarks.quality.scoring import Scorer, Scores, write_sketches
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.pictures import labelled_sheet, save_png, to_signed

_BASELINES = ("source", "ceiling", "chamfer")
_FLAGS = {"fast": "--sketch-method fast", "paper": "--sketch-method paper --snap 3"}
_COLUMNS = (
    *("hit", "frechet", "precision", "recall", "recall / ceiling", "coverage"),
    *("brightness", "colour", "texture", "seconds", "peak GB"),
)
_PATH = click.Path(exists=True, path_type=Path)


def _print_row(titles: list[str], rows: list[Scores]) -> None:
    def cell(name: str) -> str:
        values = [row[name] for row in rows if name in row]
        return (
            f"{statistics.mean(values):.{1 if name in ('frechet', 'seconds') else 2}f}"
            if values
            else ""
        )

    click.echo(f"| {' | '.join([*titles, *map(cell, _COLUMNS)])} |")


def _report(scorer: Scorer, chosen: list[tasks.Task], methods: tuple[str, ...], work: Path) -> None:
    click.echo(f"| Task | Method | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 2)}|")
    by_kind, pictures = defaultdict(list), {}
    for task in chosen:
        title = f"{task.half}: {task.name}, {task.kind}"
        folder = work / re.sub(r"\W+", "-", title)
        pictures[title] = to_signed(torch.from_numpy(task.sketches[:10]))[:, None]

        def result(method: str, task: tasks.Task = task, folder: Path = folder) -> tuple:
            place = folder / re.sub(r"\W+", "-", method)
            if not (place / "result.pt").exists():
                sketches = write_sketches(task, place / "sketches")
                if method in _BASELINES:
                    found = scorer.baseline(method, task, sketches)
                else:
                    found = scorer.trained(shlex.split(_FLAGS.get(method, method)), task, sketches)
                torch.save(found, place / "result.pt")
            return torch.load(place / "result.pt")

        for method in methods:
            scores, pictures[f"{title}: {method}"] = result(method)
            scores["recall / ceiling"] = scores["recall"] / max(
                result("ceiling")[0]["recall"], 1e-3
            )
            _print_row([title, method], [scores])
            for kind in (task.kind, "every task"):
                by_kind[kind, method].append(scores)
    for (kind, method), rows in sorted(by_kind.items(), key=lambda item: item[0][0]):
        _print_row([f"**mean of {len(rows)}: {kind}**", method], rows)
    save_png(labelled_sheet(pictures, cell_px=48, columns=10), work / "sheet.png")
    click.echo(f"\nContact sheet: {work / 'sheet.png'}")


@click.command(help=__doc__)
@click.option("--data", type=_PATH, required=True, help="Holds quickdraw/ and photos/.")
@click.option("--work", type=click.Path(path_type=Path), required=True)
@click.option("--fashion", type=_PATH, default=BUNDLED_MODEL, help="The clothing model.")
@click.option("--cats", type=_PATH, help="The posed-cats model. Without it, no cat tasks.")
@click.option("--half", "halves", type=click.Choice(tasks.HALVES), multiple=True, default=["open"])
@click.option("--only", default="", help='A pattern for "name, kind", such as "shoe, 4 human".')
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=[*_BASELINES, "fast"],
    help="source, ceiling, chamfer, fast, paper, or any flags of `sketchgan train` in quotes.",
)
@fashion_mnist.folder_option
def main(
    data: Path,
    work: Path,
    fashion: Path,
    cats: Path | None,
    halves: tuple[str, ...],
    only: str,
    methods: tuple[str, ...],
    folder: Path,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    bases = {"fashion": (fashion, tasks.fashion(data, work, folder))}
    if cats:
        bases["cats"] = (cats, tasks.cats(data, work))
    for name, (model, base) in bases.items():
        in_half = (task for task in base.tasks if task.half in halves)
        if chosen := [task for task in in_half if re.search(only, f"{task.name}, {task.kind}")]:
            click.echo(f"\n{name}: {model}\nThe judge: {base.accuracy}\n")
            key = hashlib.sha256(model.read_bytes()).hexdigest()[:8]
            _report(Scorer(base, model), chosen, methods, work / f"{name}-{key}")


if __name__ == "__main__":
    main()
