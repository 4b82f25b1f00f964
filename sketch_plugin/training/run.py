"""What a method or a hook receives, and what a method gives the runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pluggy
import torch
from torch import Tensor

from sketch_plugin.extractors import Extractor
from sketch_plugin.photos import PhotoSet
from sketch_plugin.sampling import derived_seed
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.statistics import Statistics
from torch_utils_ext.networks import Discriminator, Generator, Ops
from torch_utils_ext.ops import use_ops
from torch_utils_ext.pickles import Snapshot

LossTerm = Callable[[Generator, Tensor], Tensor]
"""From the generator in training and this step's pictures to a weighted, scalar loss."""

Metric = Callable[[Generator, Path], Mapping[str, float]]
"""From a snapshot's generator and path to named results."""


@dataclass(frozen=True)
class Run:
    """Everything that was read and checked before training starts."""

    config: TrainConfig
    hook: pluggy.HookRelay
    device: torch.device
    ops: Ops
    statistics: Statistics
    source: Snapshot
    source_generator: Generator
    """Frozen, and on the device."""
    photos: PhotoSet | None
    sketches: Tensor | None
    """uint8 [N, 1, S, S] on the CPU: dark strokes on white."""
    extractor: Extractor | None

    @property
    def training_set_kwargs(self) -> dict[str, Any] | None:
        """The real photos as the host's metrics open them: `--data`, or else the source's set."""
        if self.photos is None:
            return self.source.contents.get("training_set_kwargs")
        return {
            "class_name": "training.dataset.ImageFolderDataset",
            "path": self.config.data,
            "resolution": self.source_generator.img_resolution,
            "use_labels": self.source_generator.c_dim > 0,
            "max_size": None,
            "xflip": self.config.mirror,
        }

    @property
    def precision(self) -> torch.dtype:
        """For networks that were not trained to withstand float16."""
        return self.ops.dtype(self.device, use_fp16=False)

    def seed_step(self, step: int) -> None:
        """A step's randomness follows from its number, so continuing needs no generator state."""
        seed = derived_seed(self.config.seed, step + 1)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def new_generator(self) -> Generator:
        return use_ops(self.source.generator().to(self.device), self.ops)

    def new_discriminator(self) -> Discriminator:
        return use_ops(self.source.discriminator().to(self.device), self.ops)

    def extract(self, photos: Tensor) -> Tensor:
        """The extractor's sketches of those photos, in the precision of the networks."""
        assert self.extractor is not None
        return self.extractor.in_precision(self.precision, photos)


class Method(ABC):
    """A way to train. The runner owns seeding, logs, snapshots and resuming."""

    generator: Generator
    """What snapshots hold. The runner refreshes its `w_avg`."""

    discriminator: Discriminator | None = None
    """A photo discriminator for snapshots. With None they keep the source's."""

    def prepare(self, folder: Path) -> None:  # noqa: B027  # optional
        """Slow work before the steps, also of a continued run. `folder` is the run's directory."""

    @abstractmethod
    def step(self, index: int) -> None:
        """One optimiser step. torch's global generators were just seeded from `index`."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that continuing needs, as tensors and plain data."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...
