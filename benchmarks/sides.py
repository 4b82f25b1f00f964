"""Ours beside a peer: time, memory and arithmetic, measured alike and in turns."""

import gc
import math
import statistics
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import psutil
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.timing import seconds
from sketch_plugin.devices import best_device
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


@contextmanager
def _peak_bytes() -> Iterator[list[int]]:
    """What a GPU's allocator holds, which counts graphs' memory too; else resident memory."""
    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
        yield (peak := [])
        peak.append(torch.cuda.max_memory_reserved())
        return
    peak, done = [_held()], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def _held() -> int:
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.memory_reserved() if ON_GPU else psutil.Process().memory_info().rss


@dataclass
class Side:
    works: Sequence[Work]
    flop: list[int]
    gigabytes: float
    times: list[list[float]] = field(default_factory=list)

    def median(self, work: int = 0) -> float:
        return statistics.median(turn[work] for turn in self.times)


def prepared(build: Callable[[], Sequence[Work]]) -> Side:
    """Warm, with its weights and optimiser counted in its memory, but not cuDNN's trials."""
    before, works, flop = _held(), build(), []
    for work in works:
        if ON_GPU:  # Kernels are checked against their twins here, which is not the work's cost.
            work()
        with _Arithmetic() as counter:
            work()
        flop.append(counter.flop)
    _held()
    with _peak_bytes() as peak:
        for work in list(works) * (2 if ON_GPU else 1):
            work()
    return Side(works, flop, (peak[0] - before) / 1e9)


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
