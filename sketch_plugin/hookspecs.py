"""The extension API. A package implements any of these and names its module in the
`sketch_plugin` entry point group; the built-in features do just that.

`sketchgan --help` imports every plugin, so import torch inside the hooks that need it. Where a
hook takes the first result, a later plugin is asked first and the built-in default last.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click
    import torch
    from torch import Tensor

    from sketch_plugin.extractors import ExtractorSpec
    from sketch_plugin.matching.protocol import MatcherFactory
    from sketch_plugin.photos import PhotoSet
    from sketch_plugin.training.config import TrainConfig
    from sketch_plugin.training.critic import Critic
    from sketch_plugin.training.run import LossTerm, Method, Metric, Run
    from sketch_plugin.training.statistics import Statistics, Summary
    from torch_utils_ext.networks import Ops

PROJECT = "sketch_plugin"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def sketchgan_commands() -> list[click.Command]:
    """Subcommands of `sketchgan`."""


@hookspec
def sketchgan_options() -> list[click.Option]:
    """Training options, for train.py, `sketchgan train` and `train()` alike.

    Their values, which must be JSON data, arrive in `TrainConfig.extra`.
    """


@hookspec
def sketchgan_methods() -> Mapping[str, Callable[[Run], Method]]:
    """Choices for `--sketch-method`, by name."""


@hookspec
def sketchgan_matchers() -> Mapping[str, MatcherFactory]:
    """Choices for `--sketch-matcher`, by name. A subclass of `Matcher` is its own factory."""


@hookspec
def sketchgan_extractors() -> list[ExtractorSpec]:
    """Choices for `--sketch-extractor`."""


@hookspec
def sketchgan_loss_terms(run: Run) -> Mapping[str, LossTerm]:
    """Terms to add to the generator's loss, by the name under which they are logged."""


@hookspec(firstresult=True)
def sketchgan_ops(config: TrainConfig, device: torch.device) -> Ops | None:
    """The operations on which the networks train."""


@hookspec(firstresult=True)
def sketchgan_photos(
    config: TrainConfig, shape: tuple[int, int, int], labelled: bool
) -> PhotoSet | None:
    """The photos of `config.data`, each of that [channels, height, width]."""


@hookspec(firstresult=True)
def sketchgan_augmentation(
    transforms: frozenset[str], p: Tensor
) -> Callable[[Tensor], Tensor] | None:
    """An augmentation that applies each transform with probability `p`.

    Transforms bear the names of the host's `AugmentPipe`. ADA changes `p` in place. R1
    differentiates the result twice.
    """


@hookspec(firstresult=True)
def sketchgan_r1(
    critic: Critic, reals: Tensor, labels: Tensor, gamma: float, gain: float
) -> bool | None:
    """Add the gradient of `gain` times the R1 penalty to the critic's, and return True."""


@hookspec(firstresult=True)
def sketchgan_statistics() -> Statistics | None:
    """What gathers the values for `stats.jsonl`."""


@hookspec(firstresult=True)
def sketchgan_metric(name: str, run: Run) -> Metric | None:
    """The metric that `--metrics` calls `name`. Asked before training: refuse early."""


@hookspec
def sketchgan_run_started(run: Run, directory: Path) -> None:
    """Training is about to start or continue."""


@hookspec
def sketchgan_tick(run: Run, step: int, statistics: Mapping[str, Summary]) -> None:
    """A line was added to `stats.jsonl`."""


@hookspec
def sketchgan_snapshot_saved(run: Run, step: int, path: Path) -> None:
    """A `network-snapshot-*.pkl` was written."""


@hookspec
def sketchgan_run_finished(run: Run, path: Path) -> None:
    """`network-final.pkl` was written."""
