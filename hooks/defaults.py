"""What serves when no checkout or other plugin offers its own."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sketch_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from sketch_plugin.photos import PhotoSet
    from sketch_plugin.training.config import TrainConfig
    from sketch_plugin.training.critic import Critic
    from sketch_plugin.training.statistics import Statistics
    from torch_utils_ext.networks import Ops


@hookimpl(trylast=True)
def sketchgan_ops(config: TrainConfig, device: torch.device) -> Ops:
    from torch_utils_ext.ops import FusedOps, fastest_dtype

    return FusedOps() if config.fp32 else FusedOps(fastest_dtype(device))


@hookimpl(trylast=True)
def sketchgan_photos(config: TrainConfig, shape: tuple[int, int, int], labelled: bool) -> PhotoSet:
    from sketch_plugin.photos import PhotoFiles

    return PhotoFiles(Path(str(config.data)), shape, labelled)


@hookimpl(trylast=True)
def sketchgan_augmentation(transforms: frozenset[str], p: Tensor) -> Callable[[Tensor], Tensor]:
    from sketch_plugin.training.small_pipe import SmallPipe

    return SmallPipe(transforms, p)


@hookimpl(trylast=True)
def sketchgan_r1(critic: Critic, reals: Tensor, labels: Tensor, gamma: float, gain: float) -> bool:
    from sketch_plugin.training.critic import accumulate_r1

    accumulate_r1(critic, reals, labels, gamma, gain)
    return True


@hookimpl(trylast=True)
def sketchgan_statistics() -> Statistics:
    from sketch_plugin.training.statistics import KeptValues

    return KeptValues()
