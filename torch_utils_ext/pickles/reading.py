"""Unpickles through an allow-list. No name in the file reaches anything but the functions here."""

import io
import math
import pickle
import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor, nn

from torch_utils_ext.pickles.records import (
    EASY_DICT_GLOBAL,
    PERSISTENCE_VERSION,
    RECORD_GLOBAL,
    EasyDict,
    PickleError,
    Record,
)

_OTHER_FILES = {
    b"<": "is a web page, not a network pickle: the download probably failed",
    b"version https://git-lfs": "is a Git LFS pointer, not the pickle itself: run `git lfs pull`",
    b"PK\x03\x04": "is a zip archive or a PyTorch checkpoint, not a network pickle",
}
_PICKLE_START = pickle.PROTO


class _Inert:
    """Takes the place of anything else that the file names, so that we can say what it holds."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        pass


def _storage(data: bytes) -> Any:
    # torch's own version of this is a second, unrestricted load.
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


def _tensor(storage: Any, offset: int, size: Any, stride: Any, *_: Any) -> Tensor:
    stored = torch.empty(0, dtype=storage.dtype).set_(storage.untyped())
    if math.prod(size) > stored.numel():
        raise PickleError("claims a tensor larger than the data that it holds")
    return stored.as_strided(size, stride, offset)


def _parameter(tensor: Tensor, *_: Any) -> Tensor:
    return nn.Parameter(tensor, requires_grad=False)


def _scalar(dtype: _Inert, data: bytes) -> Any:
    """As a Python number, which loads under every numpy."""
    return np.frombuffer(data, np.dtype(str(dtype.arguments[0]))).item()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.class_names: set[str] = set()
        self.refused: list[str] = []

    def _record(self, meta: dict[str, Any]) -> Record:
        if meta["version"] != PERSISTENCE_VERSION:
            raise PickleError(f"was saved in format {meta['version']!r}, which is not the host's")
        self.class_names.add(meta["class_name"])
        return Record(meta["class_name"], meta["module_src"], meta["state"])

    def find_class(self, module: str, name: str) -> Any:
        functions: dict[tuple[str, str], Callable[..., Any]] = {
            RECORD_GLOBAL: self._record,
            ("collections", "OrderedDict"): OrderedDict,
            ("builtins", "set"): set,
            ("numpy", "dtype"): _Inert,
            ("numpy.core.multiarray", "scalar"): _scalar,
            ("numpy._core.multiarray", "scalar"): _scalar,
            ("torch.storage", "_load_from_bytes"): _storage,
            ("torch._utils", "_rebuild_tensor_v2"): _tensor,
            ("torch._utils", "_rebuild_parameter"): _parameter,
        }
        # A pickle can set attributes on whatever it names, so it gets throwaway objects.
        if function := functions.get((module, name)):
            return lambda *arguments: function(*arguments)
        if (module, name) == EASY_DICT_GLOBAL:
            return type("EasyDict", (EasyDict,), {})
        self.refused.append(f"{module}.{name}")
        return type("Inert", (_Inert,), {})

    def explain_refusal(self) -> None:
        if "SynthesisInput" in self.class_names:
            raise PickleError("is a StyleGAN3 model; only StyleGAN2 models can be tuned")
        if "dnnlib.tflib.network.Network" in self.refused:
            raise PickleError("is a TensorFlow-era pickle: convert it with the host's legacy.py")
        if self.refused:
            raise PickleError(
                f"names {self.refused[0]!r}, which is no part of a StyleGAN2 pickle; it was not run"
            )


def unpickle(file: BinaryIO) -> Any:
    head = file.read(256)
    file.seek(0)
    if not head.startswith(_PICKLE_START):
        text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        known = (cause for start, cause in _OTHER_FILES.items() if text.startswith(start))
        raise PickleError(next(known, "is not a network pickle" if head else "is empty"))
    unpickler = _Unpickler(file)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "TypedStorage is deprecated")
            contents = unpickler.load()
    except PickleError:
        raise
    except Exception as error:  # Damaged bytes can raise nearly anything.
        unpickler.explain_refusal()
        raise PickleError("is truncated or damaged: copy or download it again") from error
    unpickler.explain_refusal()
    return contents
