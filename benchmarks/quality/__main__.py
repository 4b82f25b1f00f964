"""Scores methods on the fixed tasks; prints tables and writes contact sheets for each base.

WORK/results keeps every score, so an interrupted run goes on: delete it after changing a method.
WORK/judges keeps what depends on no method.

Two more parts have no tasks or methods: `photos` scores this checkout's matcher alone on real
photos, and `verdicts` its verdicts. With --only or --sketchgan they run only if --base names them.
"""

import re
import shlex
from collections.abc import Callable
from itertools import product
from pathlib import Path

import click
import torch

from benchmarks import fashion_mnist
from benchmarks.quality import report
from benchmarks.quality.base import Base
from benchmarks.quality.caches import digest
from benchmarks.quality.cats import cats
from benchmarks.quality.clothes import clothes
from benchmarks.quality.faces import Faces
from benchmarks.quality.photos import score_photos
from benchmarks.quality.scoring import scored
from benchmarks.quality.shoes import BASE as SHOES
from benchmarks.quality.shoes import shoes
from benchmarks.quality.tasks import HALVES, Task
from benchmarks.quality.verdicts import score_verdicts
from benchmarks.timing import SKETCHGAN
from sketch_plugin.demo import BUNDLED_MODEL

_BASES = ("faces", "bundled", "shoes", "cats")
_PARTS = ("photos", "verdicts")
_CATS = Path("bases", "posed-cats-32.safetensors")
_PATH = click.Path(exists=True, path_type=Path)


def _score_base(
    base: Base, chosen: list[Task], methods: tuple[str, ...], sketchgan: list[str], results: Path
) -> int:
    """Returns how many runs failed."""
    rows, failures = [], 0
    for task, method in product(chosen, methods):
        try:
            row = scored(base, task, method, sketchgan, results)
        except RuntimeError as error:
            failures += 1
            click.echo(f"{task.title}, {method}: left out of the means: {error}")
            continue
        if row:
            rows.append(row)
            click.echo(f"{task.title}, {method}: {row.scores['hit']:.2f}", err=True)
    if rows:
        report.print_tables(rows)
        click.echo("\nContact sheets:")
        for path in report.write_sheets(rows, results):
            click.echo(f"  {path}")
    return failures


@click.command(help=__doc__)
@click.option("--data", type=_PATH, required=True, help="Holds bases, photos, quickdraw and tasks.")
@click.option("--work", type=click.Path(path_type=Path), required=True)
@click.option("--faces", type=_PATH, help="MobileStyleGAN, converted. Without it, no face tasks.")
@click.option("--fashion", type=_PATH, default=BUNDLED_MODEL, help="In place of the bundled model.")
@click.option("--shoes", "shoes_model", type=_PATH, help=f"In place of DATA/{SHOES}.")
@click.option("--cats", "cats_model", type=_PATH, help=f"In place of DATA/{_CATS}.")
@click.option(
    "--base", "names", type=click.Choice(_BASES + _PARTS), multiple=True, help="Default: all."
)
@click.option("--half", "halves", type=click.Choice(HALVES), multiple=True, default=HALVES)
@click.option("--only", default="", help='A pattern for "name, kind", such as "shoe ., 4 human".')
@click.option("--extra", is_flag=True, help="Add more draws, poses and extracted sketches.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["source", "fast"],
    help="source, ceiling, chamfer (not on faces), fast, paper, or any flags of `sketchgan train` "
    "in quotes.",
)
@click.option("--sketchgan", default="", help="The command to score, such as an older release's.")
@click.option("--rehearse", is_flag=True, help="Try photos and verdicts on few photos and samples.")
@fashion_mnist.folder_option
def main(
    data: Path,
    work: Path,
    faces: Path | None,
    fashion: Path,
    shoes_model: Path | None,
    cats_model: Path | None,
    names: tuple[str, ...],
    halves: tuple[str, ...],
    only: str,
    extra: bool,
    methods: tuple[str, ...],
    sketchgan: str,
    rehearse: bool,
    folder: Path,
) -> None:
    if "faces" in names and not faces:
        raise click.UsageError("--base faces needs --faces MODEL")
    judges, failures = work / "judges", 0
    judges.mkdir(parents=True, exist_ok=True)
    command, results = shlex.split(sketchgan) or SKETCHGAN, work / "results"
    shoes_model = shoes_model or data / SHOES
    makers: dict[str, Callable[[], Base]] = {
        **({"faces": lambda: Faces(faces, data, judges)} if faces else {}),
        "bundled": lambda: clothes(fashion, data, judges, folder),
        "shoes": lambda: shoes(shoes_model, data, judges),
        "cats": lambda: cats(cats_model or data / _CATS, data, judges),
    }
    names = names or (*makers, *(() if only or sketchgan else _PARTS))
    for name in (name for name in names if name in makers):
        base = makers[name]()
        tasks = (task for task in base.tasks if task.half in halves and (extra or not task.extra))
        if chosen := [task for task in tasks if re.search(only, f"{task.name}, {task.kind}")]:
            click.echo(f"\n{name}: {base.model}\nThe judge: {base.accuracy_on(chosen)}\n")
            key = digest(base.model, sketchgan)
            with torch.no_grad():
                failures += _score_base(base, chosen, methods, command, results / f"{name}-{key}")
    results /= "rehearsal" * rehearse
    with torch.no_grad():
        if "photos" in names:
            score_photos(data, halves, results / "photos", rehearse)
        if "verdicts" in names:
            models = ({"faces": faces} if faces else {}) | {
                "bundled": fashion,
                "shoes": shoes_model,
            }
            failures += score_verdicts(models, data, halves, results / "verdicts", rehearse)
    if failures:
        raise click.ClickException(f"{failures} of the runs failed")


if __name__ == "__main__":
    main()
