"""Finds the model that a user names: a path, a URL or one of the host's presets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import torch

from sketch_plugin.devices import best_device
from sketch_plugin.downloads import fetch
from sketch_plugin.errors import UserError
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, fastest_dtype, use_ops
from torch_utils_ext.pickles import PickleError, Snapshot

_PRESET_FOLDER = "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/transfer-learning-source-nets"
PRESETS = {
    "ffhq256": f"{_PRESET_FOLDER}/ffhq-res256-mirror-paper256-noaug.pkl",
    "ffhq512": f"{_PRESET_FOLDER}/ffhq-res512-mirror-stylegan2-noaug.pkl",
    "ffhq1024": f"{_PRESET_FOLDER}/ffhq-res1024-mirror-stylegan2-noaug.pkl",
    "celebahq256": f"{_PRESET_FOLDER}/celebahq-res256-mirror-paper256-kimg100000-ada-target0.5.pkl",
    "lsundog256": f"{_PRESET_FOLDER}/lsundog-res256-paper256-kimg100000-noaug.pkl",
}


def locate(model: str) -> Path:
    model = PRESETS.get(model, model)
    if re.match("https?://", model):
        return fetch(model)
    path = Path(url2pathname(urlparse(model).path) if model.startswith("file://") else model)
    if path.is_dir():
        raise UserError(f"{model}: is a folder; name the model file in it")
    if not path.is_file():
        raise UserError(f"{model}: no such file, and no preset ({', '.join(PRESETS)})")
    return path


@contextmanager
def blamed_on(model: str | Path) -> Iterator[None]:
    """Puts the model's name before what is wrong with it."""
    try:
        yield
    except PickleError as error:
        raise UserError(f"{model}: {error}") from error


def read_model(model: str | Path) -> Snapshot:
    """From any format in docs/pickles.md. None of the file's code is run."""
    path = locate(str(model))
    with blamed_on(path):
        return Snapshot.read(path)


def load_generator(model: str | Path) -> Generator:
    """The model's `G_ema`, frozen and on the CPU. None of the file's code is run."""
    with blamed_on(model):
        return read_model(model).generator()


def ready_generator(model: str | Path, fp32: bool = False) -> Generator:
    """The same on the best device, with the fused ops, in mixed precision unless `fp32`."""
    device = best_device()
    ops = FusedOps(torch.float32 if fp32 else fastest_dtype(device))
    return use_ops(load_generator(model).to(device), ops)


def safe_precision(device: torch.device) -> torch.dtype:
    """The fastest for networks that were not trained to withstand float16."""
    return FusedOps(fastest_dtype(device)).dtype(device, use_fp16=False)


def require_grey_or_rgb(generator: Generator, model: object) -> None:
    """Extractors and feature networks read no other pictures."""
    if generator.img_channels not in (1, 3):
        raise UserError(
            f"{model}: has {generator.img_channels} channels; this takes only grey and RGB models"
        )


def require_class(generator: Generator, model: object, label: int | None, flag: str) -> None:
    if label is not None and not 0 <= label < generator.c_dim:
        classes = f"classes 0 to {generator.c_dim - 1}" if generator.c_dim else "no classes"
        raise UserError(f"{flag}: {model} has {classes}")
