"""What is slow to make and depends on no method, kept between runs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from sketch_plugin.files import atomic_writer

T = TypeVar("T")


def kept(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        made = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_writer(path) as file:
            torch.save(made, file)
    return torch.load(path)


def digest(model: Path, salt: str = "") -> str:
    return hashlib.sha256(model.read_bytes() + salt.encode()).hexdigest()[:8]


def fingerprint(network: torch.nn.Module) -> str:
    """Of the weights alone: a pickle's bytes also change with the code that it embeds."""
    digest = hashlib.sha256()
    for weight in network.parameters():
        digest.update(weight.detach().cpu().numpy().tobytes())
    return digest.hexdigest()[:8]
