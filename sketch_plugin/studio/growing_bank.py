"""A bank that can be searched while it is still being built."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass

import torch
from torch import Tensor

from sketch_plugin.extractors import Extractor
from sketch_plugin.matching.bank import CHUNK, Bank, Samples
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.index import Index
from sketch_plugin.sampling import device_of
from sketch_plugin.training.config import TrainConfig
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, fastest_dtype

logger = logging.getLogger(__name__)

EDGES_IN_PLACE = "drawn/fine edges"


@dataclass(frozen=True)
class Searchable:
    """All that a search needs, so that the far larger descriptions can go."""

    w: Tensor
    index: Index
    points: Tensor
    """[N, D]: times a direction of the index, they give every sample's score."""
    edges: Tensor
    """[N, E]: which way each sample's lines run, and where in the frame."""

    @classmethod
    def of(cls, samples: Samples) -> "Searchable":
        index, described = samples.index, samples.descriptions
        points = index.project(described, torch.eye(index.samples.shape[1]))
        return cls(samples.w, index, points, described[EDGES_IN_PLACE].float())


class GrowingBank(Bank):
    """The very bank that training uses by default, so each finds the other's in the cache."""

    def __init__(self, generator: Generator, extractor: Extractor, size: int) -> None:
        device = device_of(generator)
        precision = FusedOps(fastest_dtype(device)).dtype(device, use_fp16=False)
        super().__init__(generator, extractor, precision, TrainConfig.seed)
        self.size = size
        self.so_far: Searchable | None = None
        self.error: str | None = None
        self.ended = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._grow, name="bank")

    @property
    def ready(self) -> int:
        return 0 if self.so_far is None else len(self.so_far.w)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()

    def describe(self, w: Tensor, advance: Callable[[int], object] = int) -> Chunk:
        def advance_or_stop(count: int) -> None:
            if self._stopping:
                raise CancelledError
            advance(count)

        return super().describe(w, advance_or_stop)

    def _grow(self) -> None:
        count = 0
        try:
            while count < self.size and not self._stopping:
                count = min(max(2 * count, CHUNK), self.size)
                self.so_far = Searchable.of(self.samples(count))
        except CancelledError:
            pass
        except Exception as error:  # Else the page would wait for ever.
            logger.exception("The bank could not be built.")
            self.error = f"The model's samples could not be made: {error}"
        finally:
            self.ended.set()
