"""Banks on disk: a folder for each key, a file for each chunk of samples.

A chunk's content follows from its key and number, and it appears by one rename. So runs need no
lock, a killed run loses one chunk at most, and a small bank is the start of a large one.
"""

import io
import logging
import os
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer, remove_partials
from torch_utils_ext.cache import cache_root

logger = logging.getLogger(__name__)

Chunk = dict[str, Tensor]
_DEFAULT_CAP_GB = 2.0


def _cap_bytes() -> float:
    text = os.environ.get("SKETCHGAN_CACHE_GB", _DEFAULT_CAP_GB)
    try:
        return float(text) * 1e9
    except ValueError:
        raise UserError(f"SKETCHGAN_CACHE_GB: {text!r} is not a number of gigabytes") from None


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _unpacked(data: bytes) -> Chunk:
    """`np.load` would skip the checksum of an array whose damaged header claims a smaller shape."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()}
    # No checksum covers the zip's index, but its last record counts the entries.
    if len(arrays) != int.from_bytes(data[-12:-10], "little"):
        raise zipfile.BadZipFile
    return {name.removesuffix(".npy"): torch.from_numpy(array) for name, array in arrays.items()}


class ChunkCache:
    def __init__(self, key: str) -> None:
        self._folder = cache_root() / "banks" / key
        self._cap = _cap_bytes()
        self._writable = True

    def _path(self, name: int | str) -> Path:
        return self._folder / f"{name:0>5}.npz"

    def has(self, number: int) -> bool:
        return os.path.isfile(self._path(number))  # noqa: PTH113  # never raises, unlike Path's

    def get(self, name: int | str, make: Callable[[], Chunk]) -> Chunk:
        """Chunks of samples go by number. One that is missing or damaged is made anew."""
        with suppress(Exception):  # Damaged bytes can raise nearly anything.
            return _unpacked(self._path(name).read_bytes())
        chunk = make()
        if self._writable:
            try:
                self._store(name, chunk)
            except OSError as error:
                self._writable = False
                logger.warning("The bank cannot be cached (%s); going on without.", error)
        return chunk

    def _store(self, name: int | str, chunk: Chunk) -> None:
        count = name + 1 if isinstance(name, int) else 1
        if count * sum(values.nbytes for values in chunk.values()) <= self._cap:
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_writer(self._path(name)) as file:
                np.savez(file, allow_pickle=False, **{k: v.numpy() for k, v in chunk.items()})

    def evict_others(self) -> None:
        """Marks this bank as used, and drops the least recently used ones above the cap."""
        with suppress(OSError):  # Another run may be evicting too.
            remove_partials(self._folder)
            os.utime(self._folder)
            total = 0
            banks = filter(Path.is_dir, self._folder.parent.iterdir())
            for folder in sorted(banks, key=os.path.getmtime, reverse=True):
                total += _size(folder)
                if total > self._cap and folder != self._folder:
                    shutil.rmtree(folder, ignore_errors=True)
