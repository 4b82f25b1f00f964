"""Tells a model file's format from its contents, and gives it the layout of the host's pickles."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import IO, Any

from torch import Tensor

from torch_utils_ext.pickles import openvino, safe_tensors, state_dicts, tensorflow
from torch_utils_ext.pickles.architecture import Settings
from torch_utils_ext.pickles.building import recorded
from torch_utils_ext.pickles.errors import DAMAGED, PickleError, failing_as
from torch_utils_ext.pickles.limits import MAX_FILE_BYTES, check_limit
from torch_utils_ext.pickles.records import Record
from torch_utils_ext.pickles.unpickling import Foreign, Loader

_OTHER_FILES = {
    rb"\Z": "is empty",
    rb"(\xef\xbb\xbf)?\s*<": "is a web page, not a model: the download probably failed",
    rb"version https://git-lfs": "is a Git LFS pointer, not the model itself: run `git lfs pull`",
    rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar": "is an archive: unpack the model first",
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP": "is a picture, not a model",
    rb"\x93NUMPY": "is a numpy array, not a model",
    rb"\x89HDF": "is an HDF5 file, such as Keras writes, and not a StyleGAN2 checkpoint",
    rb"\x08.\x12.(pytorch|tf2onnx)": "is an ONNX graph: give the checkpoint that it was made from",
    rb"[\t\n\r -~]+\Z": "is text, not a model",
}
_SAFETENSORS_START = rb".{4}\0{4}\{"
_TORCH_STREAM_START = rb"\x80.(\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
_EMPTY_MODULE = "torch.nn.modules.module.Module"  # Put under 'D' to get past the host's check.
_EXPECTED_FOREIGN = {
    *("numpy.dtype", "numpy.ndarray", "numpy.core.multiarray._reconstruct"),
    *("numpy.core.numeric._frombuffer", tensorflow.NETWORK_GLOBAL, _EMPTY_MODULE),
}
_PLAIN_TYPES = (type(None), int, float, str, bytes, Tensor)


def read_contents(path: Path) -> dict[str, Any]:
    """Has 'G_ema' or 'D', or both."""
    loader = Loader(path.stat().st_size)
    check_limit(loader.size, MAX_FILE_BYTES, "bytes")
    with path.open("rb") as file, failing_as(DAMAGED):
        data, settings = _load(path, file, loader)
    if isinstance(data, Record):
        data = {"G_ema": data}
    if isinstance(data, dict) and any(isinstance(value, Record) for value in data.values()):
        with failing_as(DAMAGED):
            return _native(data)
    if tensorflow.NETWORK_GLOBAL in loader.foreign:
        with failing_as("is a TensorFlow pickle, but is damaged or not of (G, D, Gs) or Gs alone"):
            networks = tensorflow.networks_in(data)
    elif isinstance(data, Foreign):
        raise PickleError(f"holds a whole {data.name!r:.80} object: save its state_dict() instead")
    else:
        with failing_as("is a checkpoint, but is damaged or not StyleGAN2's ({error!r:.200})"):
            networks = state_dicts.networks_in(data, settings)
    return {key: recorded(network) for key, network in networks.items()}


def _load(path: Path, file: IO[bytes], loader: Loader) -> tuple[Any, dict[str, Settings]]:
    head = file.read(512)
    file.seek(0)
    if re.match(_SAFETENSORS_START, head, re.DOTALL):
        return safe_tensors.load(path)
    if re.match(_TORCH_STREAM_START, head, re.DOTALL):
        return loader.torch_stream(file), {}
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            if openvino.holds_model(archive):
                return recorded(openvino.read_generator(archive, loader.size)), {}
            return loader.torch_archive(archive, _checkpoint_index(archive.namelist())), {}
    if head.startswith(pickle.PROTO):
        data = loader.pickle(file)
        for name in sorted(loader.foreign.keys() - _EXPECTED_FOREIGN):
            raise _refusal(name)
        return data, {}
    known = (cause for start, cause in _OTHER_FILES.items() if re.match(start, head, re.DOTALL))
    raise PickleError(next(known, "is not a network pickle, PyTorch checkpoint or safetensors"))


def _checkpoint_index(members: list[str]) -> str:
    if any(name.endswith("/constants.pkl") for name in members):
        raise PickleError("is a TorchScript program, not a StyleGAN2 checkpoint; it was not run")
    for name in members:
        if name.endswith("/data.pkl"):
            return name
    if any(name.endswith(".dist-info/WHEEL") for name in members):
        raise PickleError(f"is a Python wheel, and the only one that opens is {openvino.WHEEL}")
    if all(name.endswith(".npy") for name in members):
        raise PickleError("is a set of numpy arrays (.npz), not a model")
    raise PickleError("is a zip archive, not a PyTorch checkpoint: if it holds a model, unpack it")


def _refusal(name: str) -> PickleError:
    return PickleError(f"names {name!r:.80}, which is no part of a StyleGAN2 model; it was not run")


def _native(data: dict[str, Any]) -> dict[str, Any]:
    contents = {
        key: value
        for key, value in data.items()
        if not (isinstance(value, Foreign) and value.name == _EMPTY_MODULE)
    }
    if contents.get("G_ema") is None and "G" in contents:
        contents["G_ema"] = contents["G"]
    _check_plain(contents, set(), depth=0)
    return contents


def _check_plain(value: Any, seen: set[int], depth: int) -> None:
    """Whatever a pickle holds is written back after training, which must not fail then."""
    if isinstance(value, _PLAIN_TYPES) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Foreign):
        raise _refusal(value.name)
    if isinstance(value, Record):
        parts = [value.class_name, value.source, value.state]
    elif isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = list(value)
    else:
        raise PickleError(DAMAGED)
    if depth > 40:
        raise PickleError(DAMAGED)
    for part in parts:
        _check_plain(part, seen, depth + 1)
