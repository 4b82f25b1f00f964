"""A face model on disk: one safetensors file, which can hold numbers and text but no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.files import write_atomically

VERSION = 1
_KEY = "sketchgan-face"


def write(path: Path, description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    def stored(tensor: Tensor) -> Tensor:
        # The norms' vectors are few, and their variances can leave float16's range.
        halved = tensor.is_floating_point() and tensor.ndim > 1
        return (tensor.half() if halved else tensor).cpu().contiguous()

    metadata = {_KEY: json.dumps({"version": VERSION, **description})}
    path.parent.mkdir(parents=True, exist_ok=True)
    contents = {name: stored(tensor.detach()) for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(contents, metadata))


@contextmanager
def reading(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """The description and the tensors. If the block cannot use them, the file is blamed."""
    if not path.is_file():
        raise UserError(f"{path}: no such file; `sketchgan face train` makes a face model")
    try:
        with safe_open(path, "pt") as file:
            description = json.loads(file.metadata()[_KEY])
            if description["version"] > VERSION:
                raise UserError(f"{path}: was written by a newer release; upgrade")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        floats = {name: t.float() for name, t in tensors.items() if t.is_floating_point()}
        if not all(tensor.sum().isfinite() for tensor in floats.values()):
            raise ValueError("not finite")
        yield description, tensors | floats
    except (
        SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        ArithmeticError,
    ) as e:
        raise UserError(f"{path}: is damaged, or is no model from `sketchgan face train`") from e
