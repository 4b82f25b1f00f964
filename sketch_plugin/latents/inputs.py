"""Which latents to picture: the host's seeds, or those that a projection saved."""

import logging
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.sampling import device_of
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)

DEFAULT_SEEDS = (0, 1, 2)
_CHUNK = 1024


class Latents:
    """A z and a label for each name. Seeds become z a chunk at a time, so any number fits."""

    def __init__(
        self,
        generator: Generator,
        seeds: Sequence[int] | None,
        class_idx: int | None,
        projected_z: str | Path | None,
    ) -> None:
        self._z_dim, self._device = generator.z_dim, device_of(generator)
        self._seeds: Sequence[int] = DEFAULT_SEEDS if seeds is None else seeds
        self._z: Tensor | None = None
        if projected_z is None:
            if not len(self._seeds) or not all(0 <= seed < 2**32 for seed in self._seeds):
                raise UserError(f"--seeds takes numbers from 0 to {2**32 - 1}")
            self.names = [f"seed{seed:04d}" for seed in self._seeds]
        elif seeds is not None:
            raise UserError("Give --seeds or --projected-z, not both")
        else:
            self._z = read_latents(projected_z, "z", (generator.z_dim,))
            self.names = [f"projected{index:02d}" for index in range(len(self._z))]
        if projected_z is not None and class_idx is None and generator.c_dim:
            self._labels = read_latents(projected_z, "c", (generator.c_dim,))
            if len(self._labels) != len(self):
                raise UserError(f"{projected_z}: does not hold a label for each z")
        else:
            self._labels = class_label(generator, class_idx).expand(len(self), -1)

    def __len__(self) -> int:
        return len(self.names)

    def chunks(self) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(self), _CHUNK):
            rows = slice(start, start + _CHUNK)
            z = host_z(self._seeds[rows], self._z_dim) if self._z is None else self._z[rows]
            yield z.to(self._device), self._labels[rows].to(self._device)

    def ws(self, generator: Generator, trunc: float) -> Iterator[Tensor]:
        """Chunks of [n, num_ws, w_dim]."""
        return (truncated(generator, generator.mapping(z, c), trunc) for z, c in self.chunks())


def host_z(seeds: Sequence[int], z_dim: int) -> Tensor:
    """[N, z_dim]: the z that the host's generate.py draws for each seed."""
    state, z = np.random.RandomState(), np.empty((len(seeds), z_dim), np.float32)
    for row, seed in zip(z, seeds, strict=True):
        state.seed(seed)  # Many times faster than a new RandomState.
        row[:] = state.randn(z_dim)
    return torch.from_numpy(z)


def class_label(generator: Generator, class_idx: int | None) -> Tensor:
    """[1, c_dim], one-hot."""
    label = torch.zeros(1, generator.c_dim, device=device_of(generator))
    if generator.c_dim:
        if class_idx is None or not 0 <= class_idx < generator.c_dim:
            raise UserError(f"This model needs a --class from 0 to {generator.c_dim - 1}")
        label[0, class_idx] = 1
    elif class_idx is not None:
        logger.warning("--class has no effect: this model has no classes.")
    return label


def truncated(generator: Generator, ws: Tensor, trunc: float) -> Tensor:
    if not math.isfinite(trunc):
        raise UserError(f"--trunc takes a finite number, not {trunc}")
    return generator.mapping.w_avg.lerp(ws, trunc)


def read_latents(path: str | Path, name: str, shape: tuple[int, ...]) -> Tensor:
    """[N, *shape] from the array of that name in an .npz."""
    (values,) = read_arrays(path, name)
    if values.shape[1:] != shape or not len(values):
        raise UserError(
            f"{path}: its {name} has the shape {list(values.shape)}; "
            f"this model takes [N, {', '.join(map(str, shape))}]"
        )
    return values


def read_arrays(path: str | Path, *names: str) -> list[Tensor]:
    """As float32, from an .npz. Pickled objects in it are refused."""
    try:
        with np.load(path) as file:
            arrays = [torch.from_numpy(file[name].astype(np.float32)) for name in names]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path}: is no .npz file with the arrays {', '.join(names)}") from error
    if not all(array.isfinite().all() for array in arrays):
        raise UserError(f"{path}: holds numbers that are not finite")
    return arrays
