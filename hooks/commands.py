"""The built-in subcommands that need no checkout. Each is a thin call into the library."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import click

from sketch_plugin.errors import UserError
from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.plugins import survey_plugins
from sketch_plugin.training import api
from sketch_plugin.training.config import TrainConfig, builtin_options
from sketch_plugin.training.options import all_options, typed_options

_PATH = click.Path(path_type=Path)
_PRETRAIN_OPTIONS = {
    *("data", "outdir", "kimg", "sketch_steps", "batch", "gamma", "sketch_lr", "mirror", "subset"),
    *("aug", "p", "target", "augpipe", "snap", "seed", "fp32", "workers", "dry_run"),
    *("sketch_mixing", "sketch_path_length", "gpus", "sketch_graphs"),
}


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    # Built here, not on import: other plugins' options are known only once all have loaded.
    working, _ = survey_plugins()
    command = click.command("train", params=list(all_options(working)))(train)
    return [command, pretrain, sketch, demo, doctor]


@click.pass_context
def train(ctx: click.Context, /, **_: Any) -> None:
    """Tune a model to sketches, without a checkout of the host.

    Any flag of the paper's method, such as --data or --gamma, adds refinement to the fast one, for
    4 kimg unless --kimg is given. The defaults below are for sketches: with --data alone, they are
    the host's.
    """
    api.train(**typed_options(ctx))


def _shared_options(names: set[str], **defaults: Any) -> list[click.Parameter]:
    return [option for option in builtin_options(defaults) if option.name in names]


def _architecture_option(name: str, summary: str) -> click.Option:
    default = inspect.signature(api.pretrain).parameters[name[2:].replace("-", "_")].default
    return click.Option([name], type=click.IntRange(1), help=f"{summary} [default: {default}]")


@click.command(
    params=[
        *_shared_options(_PRETRAIN_OPTIONS, **api.PRETRAIN_DEFAULTS),
        _architecture_option("--size", "Picture size in pixels"),
        _architecture_option(
            "--channel-base", "A block at r px has this many channels, divided by r"
        ),
        _architecture_option("--channel-max", "The most channels that a block has"),
        _architecture_option("--latent-size", "Length of z and w"),
        _architecture_option("--mapping-layers", "Depth of the mapping network"),
    ]
)
@click.pass_context
def pretrain(ctx: click.Context, /, **_: Any) -> None:
    """Train a small base model from photos.

    To continue an interrupted run: sketchgan train --resume RUN_DIR
    """
    api.pretrain(**typed_options(ctx))


@click.command(params=_shared_options({"sketch_extractor", "sketch_placement"}))
@click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option("--size", type=click.IntRange(8, 4096), default=256, show_default=True, help="Pixels")
@click.option(
    "--out", required=True, type=_PATH, help="A .png for one sheet, or a folder for a file each"
)
def sketch(
    files: tuple[Path, ...],
    size: int,
    out: Path,
    sketch_extractor: str | None,
    sketch_placement: Any,
) -> None:
    """Show sketches as training will see them: dark strokes on white."""
    from sketch_plugin.sketch_preview import save_prepared

    extractor = sketch_extractor or TrainConfig.sketch_extractor
    count = save_prepared(
        files, size, out, extractor, sketch_placement or TrainConfig.sketch_placement
    )
    click.echo(f"Wrote {count} {'sketch' if count == 1 else 'sketches'} to {out}")


@click.command(params=_shared_options({"sketch_method", "sketch_steps", "sketch_bank"}))
@click.option(
    "--outdir", type=_PATH, default="sketchgan-demo", show_default=True, help="Where to write"
)
def demo(outdir: Path, **options: Any) -> None:
    """Tune the bundled model to the bundled sketches, offline."""
    from sketch_plugin.demo import run_demo

    click.echo(f"Sketches, before and after: {run_demo(outdir, **options)}")


@click.command()
@click.argument("checkout", required=False, type=_PATH)
def doctor(checkout: Path | None) -> None:
    """Check versions, device, kernels, cache and plugins.

    With CHECKOUT, also say what that checkout needs; none of its code is run. The exit status is 1
    if there is a fault.
    """
    from sketch_plugin.doctor import CHECKS, findings

    from .host.needs import checkout_needs

    checks = CHECKS | ({"Checkout": partial(checkout_needs, checkout)} if checkout else {})
    faults = 0
    for title, check in checks.items():
        click.echo(title)
        for level, text in findings(check):
            click.echo(f"  {level:5}  {text}")
            faults += level == "FAULT"
    if faults:
        raise UserError("start with the first FAULT above; any others may follow from it")
    click.echo("No faults.")
