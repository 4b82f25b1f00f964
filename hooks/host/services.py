"""The host's own augmentation, R1, data set, statistics and metrics, offered through our hooks."""

import importlib.util
import zipfile
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from metrics import metric_main
from torch import Tensor
from torch_utils import training_stats
from training import augment, dataset, loss

from sketch_plugin.errors import UserError
from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.photos import Photo, PhotoSet
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.critic import Critic
from sketch_plugin.training.run import Metric, Run
from sketch_plugin.training.statistics import Statistics, Summary
from torch_utils_ext.networks import Generator

_R1_STATISTICS = {"Loss/r1_penalty", "Loss/D/reg"}


class _HostStatistics:
    def __init__(self) -> None:
        self._collector = training_stats.Collector(keep_previous=False)

    def report(self, name: str, values: Tensor | float) -> None:
        training_stats.report(name, values)

    def collect(self) -> dict[str, Summary]:
        self._collector.update()
        return {name: entry for name, entry in self._collector.as_dict().items() if entry["num"]}


class _HostPhotos:
    """The host's data set converts nothing, and meets a photo that differs with an assertion."""

    def __init__(self, path: str, shape: tuple[int, int, int], labelled: bool) -> None:
        self._advice = (
            f"{path}: the model needs photos of {shape[1]}x{shape[2]} px with {shape[0]} channels; "
            "prepare them with the host's dataset_tool.py"
        )
        try:
            self._photos = dataset.ImageFolderDataset(path=path, use_labels=labelled)
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(f"{path}: {error}") from error
        if tuple(self._photos.image_shape) != shape:
            raise UserError(self._advice)

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> Photo:
        try:
            return self._photos[index]
        except (AssertionError, OSError, zipfile.BadZipFile) as error:
            raise UserError(f"{self._advice} (photo {index} is not such)") from error


class HostServices:
    def __init__(self) -> None:
        self._events: Any = None

    @hookimpl
    def sketchgan_photos(
        self, config: TrainConfig, shape: tuple[int, int, int], labelled: bool
    ) -> PhotoSet:
        return _HostPhotos(str(config.data), shape, labelled)

    @hookimpl
    def sketchgan_augmentation(
        self, transforms: frozenset[str], p: Tensor
    ) -> Callable[[Tensor], Tensor]:
        pipe = augment.AugmentPipe(**dict.fromkeys(transforms, 1)).to(p.device)
        pipe.p = p
        # A bound method, so that the pipe's filters stay out of the critic's saved state.
        return pipe.forward

    @hookimpl
    def sketchgan_r1(
        self, critic: Critic, reals: Tensor, labels: Tensor, gamma: float, gain: float
    ) -> bool:
        def report(name: str, values: Tensor) -> None:
            if name in _R1_STATISTICS:
                critic.report(name, values)

        # R1 needs no generator, and forks differ in which of its parts they ask for.
        parts = {"G", "G_mapping", "G_synthesis"} & signature(loss.StyleGAN2Loss).parameters.keys()
        penalty = loss.StyleGAN2Loss(reals.device, **dict.fromkeys(parts), D=critic, r1_gamma=gamma)
        # The host reports under one global name, which would mix the two critics.
        with patch.object(loss, "training_stats", SimpleNamespace(report=report)):
            penalty.accumulate_gradients("Dreg", reals, labels, None, None, True, gain)
        return True

    @hookimpl
    def sketchgan_statistics(self) -> Statistics:
        return _HostStatistics()

    @hookimpl
    def sketchgan_metric(self, name: str, run: Run) -> Metric | None:
        if not metric_main.is_valid_metric(name):
            return None
        photos = run.training_set_kwargs
        if photos is None or not Path(photos.get("path", "")).exists():
            raise UserError(f"--metrics: {name} needs real photos; give them with --data")

        @torch.no_grad()
        def evaluate(generator: Generator, path: Path) -> Mapping[str, float]:
            result = metric_main.calc_metric(
                metric=name, G=generator, dataset_kwargs=photos, device=run.device
            )
            metric_main.report_metric(result, run_dir=str(path.parent), snapshot_pkl=str(path))
            return result.results

        return evaluate

    @hookimpl
    def sketchgan_run_started(self, directory: Path) -> None:
        if importlib.util.find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._events = SummaryWriter(directory)

    @hookimpl
    def sketchgan_tick(self, run: Run, step: int, statistics: Mapping[str, Summary]) -> None:
        if self._events is not None:
            for name, entry in statistics.items():
                self._events.add_scalar(name, entry["mean"], step * run.config.batch // 1000)
            self._events.flush()
