"""The one list of training options, which is also the typed config that a run receives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import click

from sketch_plugin.errors import UserError

FIT_STEPS = 400
AUGPIPES = (
    *("blit", "geom", "color", "filter", "noise", "cutout"),
    *("bg", "bgc", "bgcf", "bgcfn", "bgcfnc"),
)


class _Names(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4 on
    name = "list"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, ...]:
        return () if value.lower() in ("", "none") else tuple(value.split(","))


class _Number(click.FloatRange):
    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


_COUNT, _WEIGHT, _SHARE = click.IntRange(1), _Number(0), _Number(0, 1)
_PATH = click.Path(path_type=str)


def _option(default: Any, kind: Any, metavar: str | None, summary: str, **settings: Any) -> Any:
    metadata = {"type": kind, "metavar": metavar, "help": summary, **settings}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class TrainConfig:
    """A field with help text is a flag. The adversarial defaults are the paper's full method."""

    sketch_data: str | None = _option(None, _PATH, "PATH", "A sketch file, folder or zip")
    freeze_synthesis: bool = _option(
        True, bool, "[BOOL]", "Train the mapping network only", is_flag=False, flag_value=True
    )
    sketch_method: str = _option(
        "fast", str, "NAME", "fast, paper, chamfer-shift, retrieval-shift, or a plugin's"
    )
    sketch_steps: int | None = _option(None, _COUNT, "INT", "Length in optimiser steps")
    sketch_extractor: str = _option(
        "contour", _PATH, "NAME|FILE", "The photo-to-sketch network, or its checkpoint"
    )
    sketch_placement: Literal["auto", "keep", "fit"] = _option(
        "auto",
        click.Choice(["auto", "keep", "fit"]),
        None,
        "Keep each drawing where it lies on its canvas, or fit it to the frame",
    )
    sketch_strength: float = _option(
        0.5, _SHARE, "FLOAT", "From 0, most varied, to 1, most faithful"
    )
    sketch_colour: str | None = _option(
        None, _PATH, "FILE", "A picture whose colours to follow too"
    )
    sketch_class: int | None = _option(
        None, click.IntRange(0), "INT", "Tune this class of a conditional model, not all"
    )
    sketch_bank: int | None = _option(
        None, click.IntRange(256, 262144), "INT", "Samples to match; 16384 if unset"
    )
    sketch_matcher: str = _option("dinov2", str, "NAME", "What compares sketches with samples")
    sketch_drafts: bool = _option(
        True, bool, "BOOL", "Match samples by the generator's early features, where they suffice"
    )
    sketch_image_reg: float = _option(0.7, _WEIGHT, "FLOAT", "Weight of the photo discriminator")
    sketch_weight_reg: float = _option(
        0.0, _WEIGHT, "FLOAT", "Weight of the L1 distance from the source's weights"
    )
    sketch_lr: float = _option(0.002, _Number(0, min_open=True), "FLOAT", "Learning rate")
    sketch_mixing: float = _option(0.9, _SHARE, "FLOAT", "Probability of style mixing")
    sketch_path_length: float = _option(0.0, _WEIGHT, "FLOAT", "Weight of the path length penalty")

    sketch_d_scratch: bool = _option(
        False, bool, "BOOL", "Start the sketch discriminator from random weights"
    )
    sketch_w_shift: bool = _option(
        False, bool, "BOOL", "Train one shift of w in place of the mapping network"
    )
    sketch_graphs: bool = _option(True, bool, "BOOL", "Replay steps as CUDA graphs")

    # These keep the spelling and meaning that they have in the host's train.py.
    outdir: str | None = _option(None, _PATH, "DIR", "Where to make the run directory")
    resume: str | None = _option(
        None, _PATH, "PKL|RUN_DIR", "The model to tune (path, URL or preset), or a run to continue"
    )
    data: str | None = _option(None, _PATH, "PATH", "Real photos, a folder or zip")
    cond: bool | None = _option(None, bool, "BOOL", "Use labels; must agree with the model")
    subset: int | None = _option(None, _COUNT, "INT", "Use only this many photos of --data")
    mirror: bool = _option(False, bool, "BOOL", "Flip photos at random, never sketches")
    kimg: int = _option(120, _COUNT, "INT", "Length in thousands of images")
    batch: int = _option(4, _COUNT, "INT", "Batch size")
    gamma: float = _option(10.0, _WEIGHT, "FLOAT", "Weight of the R1 penalty")
    aug: str | None = _option(
        None,
        click.Choice(["noaug", "ada", "fixed"]),
        None,
        "Augmentation for the discriminators",
    )
    p: float | None = _option(None, _SHARE, "FLOAT", "Probability for --aug=fixed")
    target: float = _option(0.6, _SHARE, "FLOAT", "Target for --aug=ada")
    augpipe: str | None = _option(
        None, click.Choice(AUGPIPES), "NAME", f"Transforms for --aug: {', '.join(AUGPIPES)}"
    )
    freezed: int = _option(0, click.IntRange(0), "INT", "Discriminator layers to freeze")
    snap: int = _option(10, _COUNT, "INT", "Ticks of 4 kimg between snapshots")
    metrics: tuple[str, ...] = _option(
        (), _Names(), "LIST", "Metrics for each snapshot, such as sketch"
    )
    seed: int = _option(0, click.IntRange(0, 2**32 - 1), "INT", "Random seed")
    gpus: int = _option(1, _COUNT, "INT", "Number of GPUs, or of processes on a CPU")
    fp32: bool = _option(False, bool, "BOOL", "Turn mixed precision off")
    allow_tf32: bool = _option(False, bool, "BOOL", "Let float32 layers use TF32")
    nobench: bool = _option(False, bool, "BOOL", "Turn cuDNN's autotuning off")
    workers: int = _option(3, _COUNT, "INT", "Threads that decode the photos of --data")
    dry_run: bool = _option(False, bool, None, "Print the options and stop", is_flag=True)

    # Training on photos alone averages weights as the host does; the paper does not.
    ema_kimg: float = 0.0
    ema_rampup: float | None = None

    command: str = "sketchgan train"
    """The one that can continue this run."""
    reason: str = ""
    """Why this method."""
    refine: bool = False
    """Whether the paper's loss follows the fast method's fit."""

    extra: Mapping[str, Any] = field(default_factory=dict)
    """The values of options that other plugins add."""

    @property
    def is_adversarial(self) -> bool:
        return self.sketch_method in ("paper", "photos") or self.refine

    @property
    def total_steps(self) -> int:
        return self.sketch_steps or math.ceil(self.kimg * 1000 / self.batch)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def builtin_options(defaults: Mapping[str, Any] = {}) -> list[click.Option]:
    """No click default is set, so that a run can tell which options were given."""
    options = []
    for entry in fields(TrainConfig):
        if settings := dict(entry.metadata):
            default = defaults.get(entry.name, entry.default)
            if default not in (None, ()) and default is not False:
                settings["help"] += f" [default: {str(default).lower()}]"
            short = ["-n"] if entry.name == "dry_run" else []
            options.append(click.Option([*short, flag(entry.name)], **settings))
    return options


def photo_defaults(resolution: int, batch: int | None) -> dict[str, Any]:
    """The host's `--cfg=auto`, for training on photos alone."""
    batch = batch or max(min(4096 // resolution, 32), 1)
    return {
        "batch": batch,
        "gamma": 0.0002 * resolution**2 / batch,
        "sketch_lr": 0.002 if resolution >= 1024 else 0.0025,
        "ema_kimg": batch * 10 / 32,
        "sketch_path_length": 2.0,
        "aug": "ada",
        "kimg": 25000,
        "snap": 50,
        "freeze_synthesis": False,
    }


def check_combination(given: Mapping[str, Any]) -> None:
    """Refuses any option that the others would leave without effect."""
    aug = given.get("aug", "ada")
    sketch_only = (
        "method",
        "extractor",
        "placement",
        "image_reg",
        "weight_reg",
        "w_shift",
        "d_scratch",
    )
    idle = [flag(f"sketch_{name}") for name in sketch_only if f"sketch_{name}" in given]
    tunes = "sketch_data" in given
    faults = {
        "give --sketch-data to tune to sketches, or --data to train on photos": (
            not tunes and "data" not in given
        ),
        f"{', '.join(idle)} needs --sketch-data": idle and not tunes,
        "--outdir is required": "outdir" not in given,
        "--kimg and --sketch-steps both set the length: give one": (
            "kimg" in given and "sketch_steps" in given
        ),
        "--aug=fixed needs --p": aug == "fixed" and "p" not in given,
        "--p needs --aug=fixed": aug != "fixed" and "p" in given,
        "--target needs --aug=ada": aug != "ada" and "target" in given,
        "--augpipe cannot go with --aug=noaug": aug == "noaug" and "augpipe" in given,
        "--subset needs --data": "subset" in given and "data" not in given,
        "--sketch-image-reg=0 leaves no use for --data or --mirror": (
            given.get("sketch_image_reg") == 0 and ("data" in given or given.get("mirror"))
        ),
        "--sketch-w-shift trains no weights: drop --freeze-synthesis=0 and --sketch-weight-reg": (
            given.get("sketch_w_shift")
            and (given.get("sketch_weight_reg") or not given.get("freeze_synthesis", True))
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise UserError(message)
