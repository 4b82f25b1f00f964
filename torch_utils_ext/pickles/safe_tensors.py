"""The safetensors container, with our networks' settings in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from torch_utils_ext.pickles.architecture import Settings
from torch_utils_ext.pickles.building import recorded
from torch_utils_ext.pickles.errors import PickleError

_METADATA_KEY = "sketch_plugin"
_VERSION = 1


def load(path: Path) -> tuple[dict[str, Tensor], dict[str, Settings]]:
    """Files from elsewhere have no settings."""
    with safetensors.safe_open(path, "pt") as file:
        metadata = (file.metadata() or {}).get(_METADATA_KEY)
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  # no dict
    if metadata is None:
        return tensors, {}
    described = json.loads(metadata)
    if described["version"] != _VERSION:
        raise PickleError("was written by a newer version of sketch-plugin: upgrade it")
    return tensors, {key: Settings(**fields) for key, fields in described["settings"].items()}


def to_bytes(networks: Mapping[str, nn.Module]) -> bytes:
    settings = {key: asdict(Settings.of(recorded(network))) for key, network in networks.items()}
    metadata = {_METADATA_KEY: json.dumps({"version": _VERSION, "settings": settings})}
    return safetensors.torch.save(nn.ModuleDict(networks).state_dict(), metadata)
