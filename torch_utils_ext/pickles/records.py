"""A pickled module as inert data, and the two names by which the host knows such data."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from torch_utils_ext.pickles.limits import listed

RECORD_GLOBAL = ("torch_utils.persistence", "_reconstruct_persistent_obj")
EASY_DICT_GLOBAL = ("dnnlib.util", "EasyDict")
PERSISTENCE_VERSION = 6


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

    def modules(self, prefix: str = "") -> Iterator[tuple[str, "Record"]]:
        yield prefix, self
        for name, child in self.children.items():
            yield from child.modules(f"{prefix}{name}.")

    def tensors(self) -> list[tuple[str, Tensor]]:
        return listed(
            (prefix + name, tensor)
            for prefix, module in listed(self.modules())
            for table in ("_parameters", "_buffers")
            for name, tensor in module.state[table].items()
            if tensor is not None
        )

    def with_weights(self, weights: Mapping[str, Tensor], own: bool = True) -> "Record":
        """A copy that shares nothing with this record and holds those weights: in memory of its
        own, unless `own` is off. Pickled, each tensor has its own either way."""
        replacements: dict[int, Any] = {}
        for name, old in self.tensors():
            new = weights[name].detach()
            new = torch.empty(old.shape).copy_(new) if own else new
            is_parameter = isinstance(old, nn.Parameter)
            replacements[id(old)] = nn.Parameter(new, requires_grad=False) if is_parameter else new
        return copy.deepcopy(self, replacements)
