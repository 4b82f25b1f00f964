"""Unpickles through an allow-list. No name in a file reaches anything but the functions here.

`torch.save`'s two containers are opened here too. Even with `weights_only`, `torch.load` allocates
whatever a file claims, and refuses a checkpoint for the training options stored beside its weights.
"""

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from types import SimpleNamespace
from typing import IO, Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from torch_utils_ext.pickles.errors import STYLEGAN3, PickleError
from torch_utils_ext.pickles.records import (
    EASY_DICT_GLOBAL,
    PERSISTENCE_VERSION,
    RECORD_GLOBAL,
    EasyDict,
    Record,
)

_OVERCLAIM = "is truncated or damaged: it claims a tensor larger than the data that it holds"
_STORAGE_TYPES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class Foreign:
    """Takes the place of any other object that a file names, and keeps what it is given."""

    name = ""
    state: Any = None
    arguments: tuple[Any, ...] = ()

    def __new__(cls, *arguments: Any) -> "Foreign":
        made = super().__new__(cls)
        made.arguments = arguments
        return made

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def extend(self, items: Any) -> None:
        pass

    append = extend


def _record(meta: dict[str, Any]) -> Record:
    if meta["version"] != PERSISTENCE_VERSION:
        raise PickleError(f"was saved in format {meta['version']!r:.20}, which is not the host's")
    if meta["class_name"] == "SynthesisInput":
        raise PickleError(STYLEGAN3)
    return Record(meta["class_name"], meta["module_src"], meta["state"])


def _tensor(storage: Tensor, offset: int, size: Any, stride: Any, *_: Any) -> Tensor:
    if math.prod(torch.Size(size)) > len(storage):
        raise PickleError(_OVERCLAIM)
    return storage.as_strided(size, stride, offset)


def _values(data: bytes, dtype: Foreign) -> Any:
    return np.frombuffer(data, dtype.state[1] + dtype.arguments[0])


def array(pickled: Foreign | float) -> Any:
    """A read-only numpy array, from what stands for a pickled array or scalar."""
    if isinstance(pickled, float):
        return np.array(pickled, np.float32)
    if pickled.state is None:  # Protocol 5.
        data, dtype, shape, order = pickled.arguments
    else:
        _, shape, dtype, is_fortran, data = pickled.state
        order = "F" if is_fortran else "C"
    return _values(data, dtype).reshape(shape, order=order)


_ALLOWED: dict[tuple[str, str], Any] = {
    RECORD_GLOBAL: _record,
    EASY_DICT_GLOBAL: EasyDict,
    ("collections", "OrderedDict"): OrderedDict,
    ("builtins", "set"): set,
    ("__builtin__", "set"): set,
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),  # Protocol 2's bytes.
    # As a Python number, which loads under every numpy.
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _values(data, dtype).item(),
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch._utils", "_rebuild_parameter"): lambda data, *_: nn.Parameter(data, False),
    **{("torch", name): dtype for name, dtype in _STORAGE_TYPES.items()},
}


class _Unpickler(pickle._Unpickler):
    """The Python one: the C unpickler fills gigabytes of memo table for one damaged index."""

    stack: list[Any]

    def __init__(self, file: IO[bytes], loader: "Loader") -> None:
        # `read(n)` reserves n bytes before it finds the file shorter.
        bounded = SimpleNamespace(
            read=lambda count: file.read(min(count, loader.size)), readline=file.readline
        )
        super().__init__(bounded)
        self.loader = loader
        self.storages: dict[str, Tensor] = {}

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy._core", "numpy.core")
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: self.loader.torch_stream(io.BytesIO(data))
        return _ALLOWED.get((module, name)) or self.loader.stand_in(f"{module}.{name}")

    def persistent_load(self, reference: Any) -> Tensor:
        """Room for a storage, which the container fills once the pickle has been read."""
        _, dtype, key, _, count, *_ = reference
        if key not in self.storages:
            self.storages[key] = self.loader.allocate(int(count), dtype)
        return self.storages[key]

    def _build(self) -> None:
        """The stock opcode would let a file set attributes on our functions and classes."""
        state = self.stack.pop()
        if isinstance(self.stack[-1], Foreign):
            self.stack[-1].state = state

    dispatch: ClassVar[dict[int, Any]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _build,
        # The stock opcode fills the claimed length with zeros before it reads.
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],
    }


class Loader:
    """Reads one file of `size` bytes, and gives its tensors no more memory than that."""

    def __init__(self, size: int) -> None:
        self.size = self._unclaimed = size
        self.foreign: dict[str, type[Foreign]] = {}

    def stand_in(self, name: str) -> type[Foreign]:
        if name not in self.foreign:
            self.foreign[name] = type("Foreign", (Foreign,), {"name": name})
        return self.foreign[name]

    def allocate(self, count: int, dtype: torch.dtype) -> Tensor:
        if not 0 <= count * dtype.itemsize <= self._unclaimed:
            raise PickleError(_OVERCLAIM)
        self._unclaimed -= count * dtype.itemsize
        return torch.empty(count, dtype=dtype)

    def pickle(self, file: IO[bytes]) -> Any:
        unpickler = _Unpickler(file, self)
        contents = unpickler.load()
        if unpickler.storages:
            raise ValueError("storages outside a container")
        return contents

    def torch_stream(self, file: IO[bytes]) -> Any:
        """`torch.save` before 1.6, and each storage in a plain pickle."""
        for _ in ("magic number", "version", "platform"):
            self.pickle(file)
        unpickler = _Unpickler(file, self)
        contents, keys = unpickler.load(), self.pickle(file)
        if sorted(keys) != sorted(unpickler.storages):
            raise ValueError("storages without data")
        for key in keys:
            file.read(8)  # Its length, which the pickle has given.
            _fill(unpickler.storages[key], file)
        return contents

    def torch_archive(self, archive: zipfile.ZipFile, index: str) -> Any:
        """`torch.save` since 1.6. `index` names its data.pkl."""
        if sum(member.file_size for member in archive.infolist()) > self.size:
            raise PickleError("is a checkpoint that was compressed or damaged after it was saved")
        unpickler = _Unpickler(io.BytesIO(archive.read(index)), self)
        contents = unpickler.load()
        for key, storage in unpickler.storages.items():
            with archive.open(f"{index.removesuffix('.pkl')}/{key}") as member:
                _fill(storage, member)
        return contents


def _fill(storage: Tensor, file: Any) -> None:
    if file.readinto(storage.view(torch.uint8).numpy()) != storage.nbytes:
        raise EOFError
