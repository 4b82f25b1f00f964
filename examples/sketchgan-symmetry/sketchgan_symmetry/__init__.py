"""Adds `--symmetry WEIGHT`, its loss term, and `--sketch-extractor silhouette`.

Every `sketchgan` command imports this module, so torch is imported only inside the hooks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sketch_plugin import UserError, hookimpl

if TYPE_CHECKING:
    from torch import Tensor

    from sketch_plugin.extractors import ExtractorSpec
    from sketch_plugin.training.run import LossTerm, Run
    from torch_utils_ext.networks import Generator


@hookimpl
def sketchgan_options() -> list[click.Option]:
    summary = "Weight of the distance between each picture and its mirror image"
    return [click.Option(["--symmetry"], type=click.FloatRange(0), default=0.0, help=summary)]


@hookimpl
def sketchgan_loss_terms(run: Run) -> dict[str, LossTerm]:
    weight = run.config.extra["symmetry"]

    def asymmetry(generator: Generator, fakes: Tensor) -> Tensor:
        return weight * (fakes - fakes.flip(-1)).abs().mean()

    return {"symmetry": asymmetry} if weight else {}


@hookimpl
def sketchgan_run_started(run: Run) -> None:
    if run.config.extra["symmetry"] and not run.config.is_adversarial:
        raise UserError("--symmetry acts in adversarial steps: add --sketch-method paper or --kimg")


@hookimpl
def sketchgan_extractors() -> list[ExtractorSpec]:
    from sketch_plugin.extractors import ExtractorSpec
    from sketchgan_symmetry.silhouette import Silhouette

    return [ExtractorSpec("silhouette", Silhouette)]
