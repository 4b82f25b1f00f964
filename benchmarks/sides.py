"""Ours beside a peer: time, memory and arithmetic, measured alike and in turns."""

import gc
import math
import statistics
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.timing import seconds
from sketch_plugin.devices import best_device
from torch_utils_ext import graphs
from torch_utils_ext.ops import fastest_dtype

Work = Callable[[], object]
ON_GPU = torch.cuda.is_available()
_aten = torch.ops.aten


class _Arithmetic(TorchDispatchMode):
    """Counts products in convolutions and matrices. torch's counter overrates grouped ones."""

    flop = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out, op = func(*args, **(kwargs or {})), func.overloadpacket
        if op in (_aten.mm, _aten.bmm, _aten.addmm):
            self.flop += 2 * out.numel() * args[-1].shape[-2]
        elif op is _aten.convolution:
            self.flop += 2 * (args[0] if args[6] else out).numel() * math.prod(args[1].shape[1:])
        elif op is _aten.convolution_backward:
            each = 2 * args[1 if args[7] else 0].numel() * math.prod(args[2].shape[1:])
            self.flop += each * sum(args[10][:2])
        return out


class LiveTensors(TorchDispatchMode):
    """The bytes of the tensors that were made under it and still exist, and the most so far.

    Resident memory would not do: what one side frees stays with the process, for the next to use.
    """

    def __init__(self) -> None:
        super().__init__()
        self.now = self.peak = 0

    def _add(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        given = _storages((args, kwargs))
        out = func(*args, **(kwargs or {}))
        for key, storage in _storages(out).items():
            if key not in given:
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return out

    def peak_of(self, work: Work) -> int:
        gc.collect()
        self.peak = self.now
        with self:
            work()
        return self.peak


def _storages(values: object) -> dict[int, torch.UntypedStorage]:
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return {id(storage): storage for storage in map(torch.Tensor.untyped_storage, tensors)}


def _reserved() -> int:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return torch.cuda.memory_reserved()


@dataclass
class Side:
    works: Sequence[Work]
    flop: list[int]
    gigabytes: float
    times: list[list[float]] = field(default_factory=list)

    def median(self, work: int = 0) -> float:
        return statistics.median(turn[work] for turn in self.times)


def _flop(work: Work) -> int:
    # A replayed graph runs no op that could be counted.
    with patch.object(graphs, "_EAGER_CALLS", math.inf), _Arithmetic() as counter:
        work()
    return counter.flop


def prepared(build: Callable[[], Sequence[Work]]) -> Side:
    """Warm, with its weights and optimiser counted in its memory, but not cuDNN's trials.

    On a GPU that is what the allocator holds, graphs included; elsewhere, the live tensors.
    """
    if not ON_GPU:
        with LiveTensors() as live:
            works = build()
            flop = [*map(_flop, works)]
        return Side(works, flop, max(map(live.peak_of, works)) / 1e9)
    before, works = _reserved(), build()
    for work in works:  # Kernels are checked against their twins here: not the work's cost.
        work()
    flop = [*map(_flop, works)]
    _reserved()
    for work in list(works) * 2:
        work()
    return Side(works, flop, (torch.cuda.max_memory_reserved() - before) / 1e9)


def take_turns(sides: Mapping[str, Side], rounds: int, repeats: int) -> None:
    """So that a busy moment falls on all."""
    for _ in range(rounds):
        for side in sides.values():
            side.times.append([seconds(work, repeats) for work in side.works])


def _best_rate(amount: float, work: Work) -> float:
    return amount / min(seconds(work, repeats=3) for _ in range(4))


@cache
def matmul_rate() -> float:
    """FLOP/s in the device's fastest precision."""
    size, device = 8192 if ON_GPU else 2048, best_device()
    matrix = torch.randn(size, size, device=device).to(fastest_dtype(device))
    return _best_rate(2 * size**3, lambda: matrix @ matrix)


@cache
def copy_rate() -> float:
    """Bytes a second, read plus written."""
    source, target = torch.rand(2, 1 << (28 if ON_GPU else 26), device=best_device())
    return _best_rate(2 * source.nbytes, lambda: target.copy_(source))


def rate_cells(flop: float, time: float) -> list[str]:
    return [f"{flop / time / 1e12:.3g}", f"{flop / time / matmul_rate():.0%}"]
