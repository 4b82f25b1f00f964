"""Replays a function's GPU work as a CUDA graph, so that Python no longer launches each kernel."""

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

Result = TypeVar("Result")

# These settle cuDNN's choices, build kernels and fill caches, none of which a graph can hold.
_EAGER_CALLS = 2


class Pool:
    """Memory for functions that never run at once: they need only as much as the largest."""

    def __init__(self) -> None:
        # Kept, since torch cannot use a pool again once its last graph is gone.
        self.first_graph: torch.cuda.CUDAGraph | None = None


class Replayed(Generic[Result]):
    """Acts like `work`, which takes tensors and returns None, tensors, or containers of them.

    Off a GPU it is just `work`. On one, the third call with the same shapes is recorded, and from
    then on none of its Python runs. So `work` must not wait for the device (no `item`, `cpu` or
    masks as indices) nor copy from the CPU; what changes between calls must be an argument or a
    tensor that is changed in place; and a `.grad` that it makes must be gone when it returns.
    Draws from torch's default CUDA generator are fresh each time, and follow its seed.
    """

    def __init__(
        self, work: Callable[..., Result], device: torch.device, pool: Pool | None = None
    ) -> None:
        self._work, self._device, self._pool = work, device, pool or Pool()
        self._calls: Counter[object] = Counter()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], Result]] = {}

    def __call__(self, *inputs: Tensor) -> Result:
        if self._device.type != "cuda":
            return self._work(*inputs)
        key = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        if self._calls[key] < _EAGER_CALLS:
            self._calls[key] += 1
            return self._work(*inputs)
        if key not in self._graphs:
            self._graphs[key] = self._record(inputs)
        graph, slots, result = self._graphs[key]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()
        # The next replay in this pool may write over the result.
        return tree_map_only(Tensor, Tensor.clone, result)

    def _record(
        self, inputs: tuple[Tensor, ...]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Result]:
        graph, slots = torch.cuda.CUDAGraph(), [tensor.detach().clone() for tensor in inputs]
        owner = self._pool.first_graph
        # Other threads, such as those that pin photos, may go on using the device.
        with torch.cuda.graph(graph, owner and owner.pool(), capture_error_mode="thread_local"):
            result = self._work(*slots)
        self._pool.first_graph = owner or graph
        return graph, slots, tree_map_only(Tensor, Tensor.detach, result)
