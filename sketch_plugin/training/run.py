"""What a method or a hook receives, and what a method gives the runner."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pluggy
import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.devices import seed_globally
from sketch_plugin.extractors import Extractor
from sketch_plugin.matching.bank import DEFAULT_SIZE, Bank
from sketch_plugin.matching.protocol import Matcher, choose_matcher
from sketch_plugin.photos import PhotoSet
from sketch_plugin.sampling import derived_seed
from sketch_plugin.sketches import Drawing
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.statistics import Relay
from torch_utils_ext.graphs import Recorder, Replayed
from torch_utils_ext.networks import Discriminator, Generator, Ops
from torch_utils_ext.ops import use_ops
from torch_utils_ext.pickles import Snapshot

_OURS = ("sketch_plugin.", "torch_utils_ext.")
Result = TypeVar("Result")

Replayer = Callable[[Callable[..., Any]], Callable[..., Any]]
"""`Run.replayed`."""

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
    statistics: Relay
    source: Snapshot
    source_generator: Generator
    """Frozen, and on the device."""
    photos: PhotoSet | None
    sketches: Tensor | None
    """uint8 [N, 1, S, S] on the CPU: dark strokes on white."""
    extractor: Extractor | None
    recorder: Recorder
    drawings: Sequence[Drawing] = ()
    """The sketches as strokes, of which `sketches` are pictures. Of thousands, a few hundred."""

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
        seed_globally(derived_seed(self.config.seed, step + 1), self.device)

    def seed_rank(self, step: int) -> None:
        """From here to the end of the step, each rank draws numbers of its own."""
        if ranks.rank():
            seed_globally(derived_seed(self.config.seed, step + 1, ranks.rank()), self.device)

    def replayed(self, work: Callable[..., Result], *parts: object) -> Callable[..., Result]:
        """`work` as a CUDA graph, if the ops and those other parts that it calls are all ours.

        A stranger's code may wait for the device, or count on its Python running each time.
        """
        ours = all(part.__module__.startswith(_OURS) for part in (self.ops, *parts))
        return (
            Replayed(work, self.device, self.recorder)
            if ours and self.config.sketch_graphs
            else work
        )

    def new_matcher(self) -> Matcher:
        return choose_matcher(self.config.sketch_matcher, self.hook)(self.device, self.precision)

    def bank(self, matcher: Matcher) -> Bank:
        """The source's, from the cache or made now."""
        config = self.config
        options = config.sketch_bank or DEFAULT_SIZE, config.seed, config.sketch_class
        return Bank(self.source_generator, matcher, *options, config.sketch_drafts)

    def new_generator(self) -> Generator:
        return use_ops(self.source.generator().to(self.device), self.ops)

    def trainee(self) -> Generator:
        """A copy of the source's generator, which shares its synthesis if that stays frozen."""
        source = self.source_generator
        shared = [source.synthesis] if self.config.freeze_synthesis else []
        return copy.deepcopy(source, {id(part): part for part in shared})

    def new_discriminator(self, afresh: bool = False) -> Discriminator:
        network = self.source.discriminator()
        if afresh:
            _start_afresh(network, derived_seed(self.config.seed))
        return use_ops(network.to(self.device), self.ops)

    def extract(self, photos: Tensor) -> Tensor:
        """The extractor's sketches of those photos, in the precision of the networks."""
        assert self.extractor is not None
        return self.extractor.in_precision(self.precision, photos)


def _start_afresh(network: Discriminator, seed: int) -> None:
    rng = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        for name, weight in layer.named_parameters(recurse=False):
            deviation = 1 / getattr(layer, "bias_gain", 1) if name == "weight" else 0
            weight.copy_(torch.randn(weight.shape, generator=rng) * deviation)


class Method(ABC):
    """A way to train. The runner owns seeding, logs, snapshots and resuming."""

    generator: Generator
    """What snapshots hold. The runner refreshes its `w_avg`."""

    discriminator: Discriminator | None = None
    """A photo discriminator for snapshots. With None they keep the source's."""

    state_replaces_preparation = False
    """Whether a saved state holds all that `prepare` makes, so that continuing can skip it."""

    counts_images = True
    """Whether its steps go through images, so that the log should speak of kimg and losses."""

    def prepare(self, folder: Path) -> None:  # noqa: B027  # optional
        """Slow work before the steps, also of a continued run. `folder` is the run's directory."""

    def finish(self, tuned: Generator, folder: Path) -> None:  # noqa: B027  # optional
        """Last words on the final generator, once it is saved."""

    def for_snapshot(self) -> Generator:
        """For a method whose `generator` lacks something while it trains."""
        return self.generator

    @abstractmethod
    def step(self, index: int) -> None:
        """One optimiser step. torch's global generators were just seeded from `index`."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that continuing needs, as tensors and plain data."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...
