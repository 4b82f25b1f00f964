"""The commands that score models and build evaluation sets, and the sketch score for training."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sketch_plugin.errors import UserError
from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.training.config import builtin_options

if TYPE_CHECKING:
    from sketch_plugin.metrics.targets import SketchFiles
    from sketch_plugin.training.run import Metric, Run

_PATH = click.Path(path_type=Path)
_SKETCH_OPTIONS = ("sketch_data", "sketch_extractor", "sketch_placement")


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [metrics, retrieve]


@hookimpl
def sketchgan_metric(name: str, run: Run) -> Metric | None:
    if name != "sketch":
        return None
    from sketch_plugin.metrics.logbook import sketch_metric

    return sketch_metric(run)


def _sketch_options() -> list[click.Parameter]:
    return [option for option in builtin_options() if option.name in _SKETCH_OPTIONS]


def _given(**options: Any) -> dict[str, Any]:
    """The library holds the defaults."""
    return {name: value for name, value in options.items() if value is not None}


def _sketch_files(options: dict[str, Any]) -> SketchFiles | None:
    """Takes the sketch options out of `options`."""
    path, extractor, placement = map(options.pop, _SKETCH_OPTIONS)
    if path is None:
        if extractor or placement:
            raise UserError("--sketch-extractor and --sketch-placement need --sketch-data")
        return None
    from sketch_plugin.metrics.targets import SketchFiles

    return SketchFiles(Path(path), **_given(extractor=extractor, placement=placement))


@click.command(params=_sketch_options())
@click.option("--network", "models", multiple=True, metavar="PKL", help="A model; may be repeated")
@click.option("--data", type=_PATH, help="Real photos of the sketched shape, a folder or zip")
@click.option(
    "--metrics",
    "names",
    metavar="LIST",
    help="Of fid, kid, pr, coverage, ppl and sketch "
    "[default: fid,kid,pr with --data, and sketch with sketches]",
)
@click.option(
    "--features",
    metavar="NAME",
    help="inception, nvidia-vgg16, vgg16, dinov2 or resnet18, for every metric "
    "[default: inception for fid and kid, nvidia-vgg16 for the others]",
)
@click.option("--samples", type=int, help="Pictures to generate [default: 2500]")
@click.option("--pairs", type=int, help="Pairs of pictures for ppl [default: 50000]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Random seed [default: 0]")
@click.option("--trunc", "truncation", type=float, help="Truncation psi [default: 1]")
@click.option("--class", "label", type=int, help="Sample this class only")
@click.option(
    "--models-list",
    type=_PATH,
    help="GANSketching's eval_list, in place of --network; --data is then the folder of its sets",
)
@click.option("--outdir", type=_PATH, help="Where to write metrics.csv and metrics.png")
def metrics(
    models: tuple[str, ...],
    data: Path | None,
    names: str | None,
    models_list: Path | None,
    outdir: Path | None,
    **options: Any,
) -> None:
    """Score models against real photos and sketches.

    Without --sketch-data, the sketches are those of the run in whose directory the model lies.
    Take --data from `sketchgan retrieve`: against the source's whole training set, tuning that
    works scores worse.
    """
    if bool(models) == bool(models_list):
        raise UserError("give either --network or --models-list")
    if models_list and not data:
        raise UserError("--models-list needs --data, the folder that holds its evaluation sets")
    sketches = _sketch_files(options)

    from sketch_plugin import ranks
    from sketch_plugin.metrics.evaluation import Evaluation
    from sketch_plugin.metrics.table import PAPER_METRICS, Entry, measure_all, read_models_list

    chosen = [name.strip().lower() for name in names.split(",")] if names else []
    entries = [Entry(model, model, data) for model in models]
    if models_list and data:
        entries, chosen = read_models_list(models_list, data), chosen or list(PAPER_METRICS)
    evaluation = Evaluation(chosen, **_given(**options))
    with ranks.joined():
        for entry, result in measure_all(evaluation, entries, sketches, outdir):
            if ranks.rank() == 0:
                click.echo(f"{entry.name} {result}")


@click.command(params=_sketch_options())
@click.option("--data", required=True, type=_PATH, help="Photos to search, a folder or zip")
@click.option("--outdir", required=True, type=_PATH, help="A new folder for the set")
@click.option(
    "--count", type=click.IntRange(1), help="Photos to keep [default: a tenth, and 2500 at most]"
)
@click.option("--network", "model", metavar="PKL", help="The model whose size the set should have")
@click.option("--size", type=click.IntRange(8, 4096), help="Or the size in pixels [default: 256]")
@click.option(
    "--by",
    type=click.Choice(["chamfer", "match", "matcher"]),
    default="chamfer",
    show_default=True,
    help="The paper's distance; stroke directions, which suit rough doodles better; or the fast "
    "method's matcher, which is slower and sees past clutter",
)
def retrieve(data: Path, outdir: Path, **options: Any) -> None:
    """Build an evaluation set: the photos nearest to some sketches.

    Each photo is compared with the sketch that it is most like.
    """
    if (sketches := _sketch_files(options)) is None:
        raise UserError("--sketch-data is required")

    from sketch_plugin.metrics import retrieval

    found = retrieval.retrieve(data, sketches, outdir, **options)
    click.echo(
        f"Wrote {len(found.names)} of {found.searched} photos to {outdir}, nearest first.\n"
        f"Look at {found.preview}, and delete from the set any photo of another shape."
    )
