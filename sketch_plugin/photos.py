"""Training photos: a folder or zip of them, and an endless stream of batches from any set."""

import json
import zipfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from sketch_plugin import limits, ranks
from sketch_plugin.errors import BadInput, UserError, blaming
from sketch_plugin.images import opened_image
from sketch_plugin.listing import Folder, Zip

Photo = tuple[NDArray[np.uint8], NDArray[np.float32]]
_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".heic"}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class PhotoSet(Protocol):
    """The part of the host's data set class that training uses."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Photo:
        """Pixels [C, H, W] and a label, which is empty in a set without labels."""


class PhotoFiles:
    """Photos of any size, cropped to their centre. Labels come from the host's `dataset.json`."""

    def __init__(self, path: Path, shape: tuple[int, int, int], labelled: bool) -> None:
        self._path, self._shape = path, shape
        if not path.is_dir() and path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
            raise UserError(f"{path}: --data takes a folder or a zip of photos")
        with blaming(path):
            files = Folder(path) if path.is_dir() else Zip(path)
        self._read = files.read
        self._names = sorted(filter(_is_photo, files.names))
        if not self._names:
            raise UserError(f"{path}: holds no photos")
        self._labels: NDArray[Any] = np.zeros((len(self._names), 0), np.float32)
        if labelled and "dataset.json" in files.names:
            with blaming(path / "dataset.json"):
                self._labels = self._read_labels()

    def _read_labels(self) -> NDArray[Any]:
        """Vectors, or class numbers, which would take far more room as one-hot rows."""
        try:
            by_name = dict(json.loads(self._read("dataset.json"))["labels"])
            labels = np.array([by_name[name] for name in self._names], np.float32)
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise BadInput("lacks a label for each photo") from error
        finite = np.isfinite(labels).all()
        if finite and labels.ndim == 1 and (labels == abs(labels.round())).all():
            self._classes = int(labels.max()) + 1
            limits.require_at_most(self._classes, limits.CLASSES, "classes", "number them from 0")
        elif not finite or labels.ndim != 2:
            raise BadInput("has a label that is neither a class number nor a list of numbers")
        return labels

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: int) -> Photo:
        name = self._names[index]
        pixels = decode_photo(partial(self._read, name), self._path / name, self._shape)
        label = self._labels[index]
        return pixels, label if label.ndim else (np.arange(self._classes) == label).astype("f")


def decode_photo(
    read: Callable[[], bytes], path: Path, shape: tuple[int, int, int]
) -> NDArray[np.uint8]:
    """The photo's centre, in that [C, H, W]. `path` is for the message if it cannot be read."""
    channels, height, width = shape
    with blaming(path), opened_image(read()) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # `convert` would clip these to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:  # Under a cut-out lies whatever the editor left there.
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        image = image.convert(_MODES[channels])
    pixels = np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS))
    return pixels.reshape(height, width, channels).transpose(2, 0, 1)


def _is_photo(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _SUFFIXES


@lru_cache(maxsize=8)
def _order(count: int, seed: int, epoch: int) -> NDArray[Any]:
    return np.random.default_rng([seed, epoch]).permutation(count)


def batch_indices(count: int, batch: int, seed: int, step: int) -> list[int]:
    """That step's part of an endless run of shuffles: any count serves any batch size."""
    positions = (divmod(position, count) for position in range(step * batch, (step + 1) * batch))
    return [int(_order(count, seed, epoch)[place]) for epoch, place in positions]


class PhotoBatches:
    """A step's photos depend on the step alone. Threads decode the next step's meanwhile.

    They are uint8, and only this rank's share of the batch.
    """

    def __init__(
        self, photos: PhotoSet, batch: int, seed: int, subset: int | None, workers: int
    ) -> None:
        self._photos, self._batch, self._seed = photos, batch, seed
        self._chosen = _order(len(photos), seed, 0)[:subset]
        self._pool = ThreadPoolExecutor(workers)
        self._ahead: dict[int, list[Future[Photo]]] = {}

    def _request(self, step: int) -> list[Future[Photo]]:
        places = batch_indices(len(self._chosen), self._batch, self._seed, step)
        indices = self._chosen[places[ranks.share(self._batch)]]
        return [self._pool.submit(self._photos.__getitem__, int(index)) for index in indices]

    def __call__(self, step: int) -> tuple[Tensor, Tensor]:
        futures = self._ahead.get(step) or self._request(step)
        pixels, labels = zip(*(future.result() for future in futures), strict=True)
        self._ahead = {step + 1: self._request(step + 1)}
        return torch.from_numpy(np.stack(pixels)), torch.from_numpy(np.stack(labels))
