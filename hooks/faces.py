"""`sketchgan face`: DeepFaceDrawing's commands. Each is a thin call into `sketch_plugin.faces`."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sketch_plugin.errors import UserError
from sketch_plugin.faces import COMPONENTS
from sketch_plugin.faces.settings import DEFAULT_SLIDER, FEWEST_FACES, NEIGHBOURS, Settings
from sketch_plugin.hookspecs import hookimpl

from .latents import number_list, report_written

if TYPE_CHECKING:
    from sketch_plugin.faces.drawing import Artist

_PATH = click.Path(path_type=Path)
_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [face]


@click.group()
def face() -> None:
    """Turn sketches of faces into photos (DeepFaceDrawing)."""


def _setting(flag: str, kind: Any, summary: str, **more: Any) -> _Decorator:
    default = getattr(Settings, flag[2:].replace("-", "_"))
    # Not `default=`: a zero that means "choose for me" would fail the option's range.
    shown = f" [default: {default}]" if default else ""
    return click.option(flag, type=kind, help=summary + shown, **more)


def _together(*options: _Decorator) -> _Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _slider(text: str) -> dict[str, float]:
    name, _, value = text.rpartition("=")
    names = {"": COMPONENTS, "eyes": COMPONENTS[3:]}.get(name, [name])
    return dict.fromkeys(names, click.FLOAT(value) or 0.0)


_extractor = _setting("--sketch-extractor", str, "What draws photos in lines", metavar="NAME|FILE")
_faces = _together(
    _setting("--data", str, "Aligned photos, or photos/ and sketches/", metavar="FOLDER|ZIP"),
    _setting("--network", str, "A StyleGAN2 of faces, in place of --data", metavar="PKL"),
    _extractor,
    _setting("--windows", str, "Where the components are", metavar="fit|paper|JSON"),
    _setting("--size", int, "Pixels [default: 128 on a GPU, else 64]"),
)
_model = click.option("--model", required=True, type=_PATH, help="From `face train`")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace --out if it exists")
_drawing = _together(
    _model,
    click.option("--out", required=True, type=_PATH, help="A .png, or a folder for a file each"),
    click.option(
        "--slider",
        "sliders",
        type=_slider,
        multiple=True,
        metavar="[PART=]T",
        help=f"From 0, as drawn, to 1, most plausible. Parts: {', '.join(COMPONENTS)}, eyes. "
        f"May be repeated [default: {DEFAULT_SLIDER}]",
    ),
    click.option(
        "--neighbours",
        type=click.IntRange(1, 100),
        default=NEIGHBOURS,
        show_default=True,
        help="How many training faces a component is a blend of",
    ),
    click.option(
        "--place/--no-place",
        default=True,
        help="Move the drawn eyes and mouth onto the model's [default: place]",
    ),
    _extractor,
)
_photos = click.option(
    "--photos", "from_photos", is_flag=True, help="The faces are aligned photos, not sketches"
)


def _artist(model: Path, sliders: tuple[dict[str, float], ...], **options: Any) -> Artist:
    from sketch_plugin.faces.drawing import Artist
    from sketch_plugin.faces.model import FaceModel

    # A value for one part holds, whether it comes before or after a value for all.
    broad_first = sorted(sliders, key=len, reverse=True)
    named = {name: value for some in broad_first for name, value in some.items()}
    return Artist(FaceModel.load(model), named, **_given(options))


@face.command()
@_faces
@click.option("--out", required=True, type=_PATH, help="The model file to write")
@_setting("--minutes", float, "Time for both stages together")
@_setting("--steps", click.IntRange(2), "Steps for both stages together, in place of --minutes")
@_setting("--width", click.FloatRange(0, 2, True), "Of the paper's channels [default: size / 256]")
@_setting("--code-size", click.IntRange(1, 4096), "Numbers in a component's code")
@_setting("--samples", click.IntRange(FEWEST_FACES), "Faces to take from --network")
@_setting("--batch", click.IntRange(2), "Photos in a step [default: up to 32 on a GPU, else 8]")
@_setting("--lr", float, "Peak learning rate")
@_setting("--likeness", float, "Weight of the distances to the true photo")
@_setting("--mirror", bool, "Also train on mirrored faces")
@_setting("--roughen", bool, "Train on rough sketches and projected codes too")
@_setting("--seed", click.IntRange(0, 2**32 - 1), "Random seed [default: 0]")
@_overwrite
def train(out: Path, overwrite: bool, **settings: Any) -> None:
    """Train a face model. After an interruption, the same command continues."""
    from sketch_plugin.faces.training import train

    train(out, Settings(**_given(settings)), overwrite)


@face.command()
@_faces
@click.option("--out", required=True, type=_PATH, help="The .png to write")
def windows(out: Path, **settings: Any) -> None:
    """Picture the component windows on a set of faces, and print them for --windows."""
    from sketch_plugin.faces.windows import check

    click.echo(json.dumps(check(Settings(**_given(settings)), out)))


@face.command()
@click.argument("sketches", nargs=-1, required=True, type=_PATH, metavar="SKETCH...")
@_drawing
@click.option("--show-sketch", is_flag=True, help="Put each sketch, over its shadow, by its photo")
@click.option("--network", metavar="PKL", help="Add faces from this StyleGAN2 after each photo")
@click.option("--seeds", type=number_list, metavar="LIST", help="With --network [default: 0-2]")
@click.option("--class", "class_idx", type=int, help="For a --network with classes")
def draw(sketches: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Make a photo of each sketch."""
    extras = {name: options.pop(name) for name in ("show_sketch", "network", "seeds", "class_idx")}
    if extras["seeds"] and not extras["network"]:
        raise click.UsageError("--seeds has no use without --network")
    report_written(_artist(**options).draw(sketches, out, **extras))


@face.command()
@click.argument("faces", nargs=-1, required=True, type=_PATH, metavar="FACE FACE...")
@_drawing
@_photos
@click.option(
    "--frames", type=click.IntRange(1, 1000), default=8, show_default=True, help="To the next face"
)
def morph(faces: tuple[Path, ...], out: Path, frames: int, **options: Any) -> None:
    """Go from each face to the next. --out may also be a .gif or .mp4."""
    report_written(_artist(**options).morph(faces, out, frames))


@face.command()
@click.argument("base", type=_PATH, metavar="FACE")
@_drawing
@_photos
@_together(*(click.option(f"--{name}", type=_PATH, metavar="FACE") for name in COMPONENTS[1:]))
@click.option("--eyes", type=_PATH, metavar="FACE")
def mix(base: Path, out: Path, eyes: Path | None, **options: Any) -> None:
    """Give a face the eyes, nose or mouth of others."""
    donors = _given({name: options.pop(name.replace("-", "_")) for name in COMPONENTS[1:]})
    donors = _given(dict.fromkeys(COMPONENTS[3:], eyes)) | donors
    if not donors:
        raise click.UsageError("name a face to take a part from, as in --mouth other.png")
    report_written(_artist(**options).mix(base, donors, out))


@face.command()
@_model
@click.option("--out", required=True, type=_PATH, help="The model file to write")
@click.option("--match", multiple=True, metavar="PATTERN", help="Such as 'women/*'; repeatable")
@click.option("--count", type=click.IntRange(1), help="Keep this many at most, evenly spread")
@_overwrite
def subset(model: Path, out: Path, match: tuple[str], count: int | None, overwrite: bool) -> None:
    """Copy a model with only some of the faces in its bank."""
    from sketch_plugin.faces.model import FaceModel

    if out.exists() and not overwrite:
        raise UserError(f"{out}: exists; choose another --out, or give --overwrite")
    limited = FaceModel.load(model).limited(match, count)
    limited.save(out)
    click.echo(f"Wrote {out}, with {len(limited.bank)} faces in its bank")
