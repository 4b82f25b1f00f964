"""A pickled module as inert data, and the two names by which the host knows such data."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

RECORD_GLOBAL = ("torch_utils.persistence", "_reconstruct_persistent_obj")
EASY_DICT_GLOBAL = ("dnnlib.util", "EasyDict")
PERSISTENCE_VERSION = 6


class PickleError(ValueError):
    """The file is not a usable network pickle. The message says why, and reads after its name."""


class EasyDict(dict[str, Any]):
    """Stands for the host's dict subclass, so that it is written back as one."""


@dataclass(eq=False, repr=False)
class Record:
    """One module: the source that defines its class, never run here, and its `__dict__`."""

    class_name: str
    source: str
    state: dict[str, Any]

    @classmethod
    def of(cls, module: nn.Module, source: str) -> "Record":
        """Shares its tensors with `module`."""
        state = {key: value for key, value in vars(module).items() if key != "ops"}
        children = {name: cls.of(child, source) for name, child in module.named_children()}
        state.update(_modules=children, training=False, _init_args=(), _init_kwargs={})
        return cls(type(module).__name__, source, state)

    @property
    def children(self) -> dict[str, "Record"]:
        return {name: child for name, child in self.state["_modules"].items() if child is not None}

    def __getitem__(self, path: str) -> Any:
        """A submodule, tensor or plain attribute, by dotted name."""
        name, _, rest = path.partition(".")
        for table in ("_modules", "_parameters", "_buffers"):
            if name in self.state[table]:
                return self.state[table][name][rest] if rest else self.state[table][name]
        return self.state[name]

    def tensors(self, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        for name, tensor in {**self.state["_parameters"], **self.state["_buffers"]}.items():
            if tensor is not None:
                yield prefix + name, tensor
        for name, child in self.children.items():
            yield from child.tensors(f"{prefix}{name}.")

    def with_weights(self, weights: Mapping[str, Tensor]) -> "Record":
        """A copy that shares nothing with this record and holds those weights."""
        record = copy.deepcopy(self)
        for name, tensor in record.tensors():
            tensor.requires_grad_(False).copy_(weights[name])
        return record
