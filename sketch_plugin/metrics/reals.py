"""Real photos as a stream, and their features, which are kept in the user's cache."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.matching.cache import ChunkCache
from sketch_plugin.metrics.features import FeatureNetwork
from sketch_plugin.metrics.streams import (
    CHUNK,
    Advance,
    Readers,
    Readings,
    in_batches,
    in_chunks,
    read,
)
from sketch_plugin.photos import PhotoFiles
from sketch_plugin.pictures import to_signed

THREADS = min(os.cpu_count() or 1, 8)
_PIXELS_PER_BATCH = {"cpu": 1 << 17, "cuda": 1 << 22}


class Reals(PhotoFiles):
    """A folder or zip of photos, each cropped to its centre and scaled to `shape` [C, S, S]."""

    def __init__(
        self, path: Path, shape: tuple[int, int, int], device: torch.device, labelled: bool = False
    ) -> None:
        if not path.exists():
            raise UserError(f"{path}: no such folder or zip")
        super().__init__(path, shape, labelled)
        self.path, self.shape, self.device, self.names = path, shape, device, self._names

    def pictures(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """Batches on the device. Threads decode the later ones meanwhile."""
        size = max(_PIXELS_PER_BATCH.get(self.device.type, 1 << 20) // self.shape[1] ** 2, 1)
        with ThreadPoolExecutor(THREADS) as pool:
            photos = pool.map(self.__getitem__, indices)
            while batch := [pixels for pixels, _ in islice(photos, size)]:
                yield to_signed(torch.from_numpy(np.stack(batch)).to(self.device))

    def read(self, readers: Readers) -> Readings:
        return in_chunks("Photos", len(self), partial(self._read_chunk, readers))

    def _read_chunk(self, readers: Readers, rows: range, advance: Advance) -> Readings:
        return read(self.pictures(rows), readers, advance)

    def features(self, network: FeatureNetwork) -> Tensor:
        """[N, F] on the CPU. They are computed anew if a photo or the network has changed."""
        cache = ChunkCache(self._key(network))
        compute = partial(self._read_chunk, {"features": partial(in_batches, network)})

        def cached(rows: range, advance: Advance) -> Readings:
            return cache.get(rows.start // CHUNK, partial(compute, rows, advance))

        features = in_chunks(f"Photos, {network.name}", len(self), cached)["features"]
        cache.evict_others()
        return features

    @torch.no_grad()
    def _key(self, network: FeatureNetwork) -> str:
        files = [self.path / name for name in self.names] if self.path.is_dir() else [self.path]
        stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
        digest = hashlib.sha256(repr((self.names, stamps, self.shape, CHUNK)).encode())
        # One photo's features vouch for the decoder, the resizer and the weights all at once.
        digest.update(network(*self.pictures([0])).cpu().numpy().tobytes())
        return digest.hexdigest()[:32]


def refuse_inside(option: str, output: Path, *inputs: Path | None) -> None:
    for folder in inputs:
        if folder and output.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{option}: pictures written inside {folder} would be read as its own")
