"""Calls a kernel on tensors, whichever device holds them."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from torch_utils_ext.kernels.source import KernelError, Variant, real_dtype

_GPU_LOAD_BYTES = 16
_CPU_LANES = {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability(), 4)
# Points enough to fill the largest GPU, and the bounds on the pixels that each takes. Partial sums
# cost memory traffic of their own, so a summing point takes more.
_POINTS, _RUN_PIXELS, _SUMMING_PIXELS = 1 << 18, (1, 4), (8, 32)
_CPU_RUN_PIXELS = 32

Constants = tuple[tuple[str, int], ...]
Field = Tensor | int | float | None


def lanes(x: Tensor, bands: int = 1) -> int:
    """How many channels of `x`, or of each of its `bands`, one grid point takes."""
    most = _GPU_LOAD_BYTES // x.element_size() if x.is_cuda else _CPU_LANES
    return math.gcd(x.shape[1] // bands, most)


def _aligned(x: Tensor) -> Tensor:
    return x.clone() if x.data_ptr() % _GPU_LOAD_BYTES else x


def channels_last(x: Tensor) -> Tensor:
    """An activation, laid out as the kernels read it."""
    return _aligned(x.contiguous(memory_format=torch.channels_last))


def small(values: Tensor | None, beside: Tensor) -> Tensor | None:
    """A scale, bias, noise or filter, as the kernels read it beside that activation."""
    return None if values is None else _aligned(values.to(real_dtype(beside.dtype)).contiguous())


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    return torch.empty(
        shape, dtype=like.dtype, device=like.device, memory_format=torch.channels_last
    )


def pixels(x: Tensor) -> int:
    return x.shape[2] * x.shape[3]


def run_grid(x: Tensor, sums: bool = False) -> tuple[int, int, int, int]:
    """A point for each run of pixels."""
    run = _CPU_RUN_PIXELS
    if x.is_cuda:
        least, most = _SUMMING_PIXELS if sums else _RUN_PIXELS
        run = min(max(x.numel() // lanes(x) // _POINTS, least), most)
    return len(x), -(-pixels(x) // run), 1, x.shape[1]


def partial_sums(x: Tensor, *copies: int) -> Tensor:
    """[*copies, samples, runs, channels]."""
    samples, runs, _, channels = run_grid(x, sums=True)
    return x.new_empty((*copies, samples, runs, channels), dtype=real_dtype(x.dtype))


@cache
def _load(variant: Variant, name: str, device: torch.device) -> Callable[[bytes, int, int], None]:
    if device.type == "cpu":
        from torch_utils_ext.kernels.cpu import CpuKernel

        return CpuKernel(variant, name)
    if device.type != "cuda":
        raise KernelError(f"there are no kernels for {device.type}")
    # The CPU build of torch comes without the CUDA bindings.
    from torch_utils_ext.kernels.gpu import GpuKernel

    return GpuKernel(variant, name, device)


def launch(
    name: str, grid: tuple[int, int, int, int], fields: Sequence[Field], constants: Constants = ()
) -> None:
    """Run kernel `name`, whose struct has these fields in order. The first is an activation."""
    x = fields[0]
    assert isinstance(x, Tensor)
    op = name.removesuffix("_moments").removesuffix("_backward")
    variant = Variant(op, x.dtype, lanes(x), constants)
    if points := math.prod(grid) // variant.vec:
        layout = "4q" + "".join("d" if isinstance(field, float) else "q" for field in fields)
        values = [f.data_ptr() if isinstance(f, Tensor) else f or 0 for f in fields]
        _load(variant, name, x.device)(struct.pack(layout, *grid, *values), points, x.numel())
