"""The subcommands that use a model. Options left unset take the library's defaults."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.training.options import typed_options

_MOST_NUMBERS = 1_000_000
_FILE = click.Path(dir_okay=False, path_type=Path)


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [generate, interpolate, edit, project, blend]


def _span(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise click.BadParameter(f"{text!r} is no whole number, and no rising range such as 2-4")
    return int(match[1]), int(match[2] or match[1])


def number_list(text: str) -> list[int]:
    ranges = [range(first, last + 1) for first, last in map(_span, text.split(","))]
    if sum(map(len, ranges)) > _MOST_NUMBERS:
        raise click.BadParameter(f"at most {_MOST_NUMBERS} numbers are taken")
    return [number for numbers in ranges for number in numbers]


def _shares(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _edit(text: str) -> tuple[int, float, tuple[int, int] | None]:
    match = re.fullmatch(r"(\d{1,10}):([^:]+)(?::(.+))?", text)
    if not match:
        raise click.BadParameter(f"{text!r} is not of the form 27:50 or 27:50:2-4")
    return int(match[1]), float(match[2]), _span(match[3]) if match[3] else None


_network = click.option(
    "--network", required=True, metavar="PKL", help="A model file, URL or preset"
)
_outdir = click.option(
    "--outdir", required=True, type=click.Path(file_okay=False), help="Where to write"
)
_source = click.option(
    "--source", metavar="PKL", help="The model before tuning [default: source.pkl beside it]"
)
_class = click.option("--class", "class_idx", type=int, help="For a model with classes")
_fp32 = click.option("--fp32", type=bool, help="0 is faster, by mixed precision [default: 1]")
_SAMPLE_OPTIONS = [
    click.option(
        "--seeds", type=number_list, metavar="LIST", help="Such as 0-15,42 [default: 0-2]"
    ),
    click.option("--projected-z", type=_FILE, help="From `project`, in place of seeds"),
    click.option("--trunc", type=float, help="Truncation psi [default: 1]"),
    _class,
]


def _samples(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SAMPLE_OPTIONS):
        command = option(command)
    return command


def _typed() -> dict[str, Any]:
    return typed_options(click.get_current_context())


def _refuse(options: dict[str, Any], names: Sequence[str], reason: str) -> None:
    for parameter in click.get_current_context().command.params:
        if parameter.name in names and parameter.name in options:
            raise click.UsageError(f"{parameter.opts[0]} has no use {reason}")


def report_written(paths: Sequence[Path]) -> None:
    many = f"{len(paths)} files to {paths[0].parent}"
    click.echo(f"Wrote {paths[0] if len(paths) == 1 else many}")


@click.command()
@_network
@_outdir
@_samples
@click.option("--projected-w", type=_FILE, help="From a projection, in place of seeds")
@click.option(
    "--noise-mode", type=click.Choice(["const", "random", "none"]), help="[default: const]"
)
@click.option("--grid", is_flag=True, help="One picture of all, not a file each")
@click.option("--compare", is_flag=True, help="Put the source model's picture left of each")
@_source
@_fp32
def generate(**_: Any) -> None:
    """Make pictures from seeds, as the host's generate.py does."""
    from sketch_plugin import latents

    report_written(latents.generate(**_typed()))


@click.command()
@_network
@_outdir
@_samples
@click.option("--space", type=click.Choice(["w", "z"]), help="Where to move [default: w]")
@click.option("--frames", type=int, help="From one seed to the next [default: 50]")
@click.option("--fps", type=float, help="Frames a second [default: 25]")
@click.option("--loop/--no-loop", help="Return to the first seed [default: loop]")
@click.option("--format", type=click.Choice(["mp4", "gif"]), help="[default: mp4]")
def interpolate(**_: Any) -> None:
    """Make a video that moves from seed to seed."""
    from sketch_plugin import latents

    report_written([latents.interpolate(**_typed())])


@click.command()
@_network
@_outdir
@_samples
@click.option(
    "--apply",
    "edits",
    type=_edit,
    multiple=True,
    metavar="K:S[:A-B]",
    help="Move S standard deviations along component K, in layers A to B. May be repeated",
)
@click.option("--components", type=number_list, metavar="LIST", help="On the sheet [default: 0-5]")
@click.option("--strength", type=float, help="At the sheet's edges [default: 3]")
@click.option("--layers", type=_span, metavar="A-B", help="Moved on the sheet [default: all]")
@click.option("--directions", type=_FILE, help="A GANSpace .npz [default: computed]")
@_source
@_fp32
def edit(**_: Any) -> None:
    """Show what GANSpace directions do, or --apply some."""
    from sketch_plugin import latents

    options = _typed()
    if "edits" in options:
        _refuse(options, ["components", "strength", "layers"], "with --apply")
        options["edits"] = [latents.Edit(*parts) for parts in options["edits"]]
        report_written(latents.edit(**options))
    else:
        _refuse(options, ["fp32"], "without --apply")
        report_written([latents.show_directions(**options)])


@click.command()
@_network
@_outdir
@click.option(
    "--target",
    "targets",
    required=True,
    multiple=True,
    type=click.Path(exists=True),
    help="A photo, or a folder or zip of them. May be repeated",
)
@_source
@_class
@click.option("--num-steps", type=int, help="Half in Z, half in W [default: 400]")
@click.option("--seed", type=int, help="Of the samples to start from [default: 303]")
@click.option("--features", metavar="NAME", help="Such as vgg16 [default: a bundled network]")
def project(**_: Any) -> None:
    """Give a photo the sketched shape, keeping its look."""
    from statistics import mean

    from sketch_plugin import latents

    result = latents.project(**_typed())
    errors = f"{mean(result.w_error):.1f} in W, {mean(result.z_error):.1f} in Z"
    click.echo(f"RMS error, of 255 grey levels: {errors}")
    click.echo(f"Wrote {result.sheet}. To edit, use --projected-z {result.projected_z}")


@click.command()
@click.option(
    "--network", "networks", required=True, multiple=True, metavar="PKL", help="Give it twice"
)
@_outdir
@_samples
@click.option(
    "--mix",
    "mixes",
    type=_shares,
    metavar="LIST",
    help="Shares of the second model [default: 0,0.25,0.5,0.75,1; with --pickle, 0.5]",
)
@click.option("--space", type=click.Choice(["w", "weights"]), help="What to blend [default: w]")
@click.option("--pickle", is_flag=True, help="Write the blended model, not a picture")
def blend(**_: Any) -> None:
    """Blend two models that were tuned from one source."""
    from sketch_plugin import latents

    options = _typed()
    if options.pop("pickle", False):
        _refuse(options, ["seeds", "projected_z", "trunc", "class_idx"], "with --pickle")
        if "mixes" in options:
            options["mix"], *others = options.pop("mixes")
            if others:
                raise click.UsageError("--pickle takes one share in --mix")
        report_written([latents.save_blend(**options)])
    else:
        report_written([latents.blend(**options)])
