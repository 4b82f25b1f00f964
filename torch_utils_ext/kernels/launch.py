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
# Pixels per partial sum: enough to keep those sums small, few enough to fill a GPU.
_RUN_PIXELS = 32

Constants = tuple[tuple[str, int], ...]


def lanes(x: Tensor) -> int:
    """How many channels of `x` one grid point takes."""
    return math.gcd(x.shape[1], _GPU_LOAD_BYTES // x.element_size() if x.is_cuda else _CPU_LANES)


def _aligned(x: Tensor) -> Tensor:
    return x.clone() if x.data_ptr() % _GPU_LOAD_BYTES else x


def channels_last(x: Tensor) -> Tensor:
    """An activation, laid out as the kernels read it."""
    return _aligned(x.contiguous(memory_format=torch.channels_last))


def small(values: Tensor | None, beside: Tensor) -> Tensor | None:
    """A scale, bias, noise or filter, as the kernels read it beside that activation."""
    return None if values is None else _aligned(values.to(real_dtype(beside.dtype)).contiguous())


def pixel_grid(x: Tensor) -> tuple[int, int, int, int]:
    """A point for each pixel."""
    samples, channels, rows, columns = x.shape
    return samples, rows, columns, channels


def summing_grid(x: Tensor) -> tuple[int, int, int, int]:
    """A point for each run of pixels. This is also the shape of the partial sums."""
    samples, channels, rows, columns = x.shape
    return samples, -(-rows * columns // _RUN_PIXELS), 1, channels


def partial_sums(x: Tensor) -> Tensor:
    return x.new_empty(summing_grid(x), dtype=real_dtype(x.dtype))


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
    name: str,
    grid: tuple[int, int, int, int],
    tensors: Sequence[Tensor | None],
    integers: Sequence[int] = (),
    reals: Sequence[float] = (),
    constants: Constants = (),
) -> None:
    """Run kernel `name`, whose struct has these fields in order. `tensors[0]` is an activation."""
    x = tensors[0]
    assert x is not None
    variant = Variant(name.removesuffix("_backward"), x.dtype, lanes(x), constants)
    if points := math.prod(grid) // variant.vec:
        pointers = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        layout = f"4q{len(pointers)}P{len(integers)}q{len(reals)}d"
        arguments = struct.pack(layout, *grid, *pointers, *integers, *reals)
        _load(variant, name, x.device)(arguments, points, x.numel())
