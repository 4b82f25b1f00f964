"""`Ops.fir` on the kernel of `cuda/fir.cu`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_utils_ext.kernels import launch as k


class _Resampling(NamedTuple):
    up: int
    down: int
    pad: int
    gain: float
    flipped: bool
    out_size: tuple[int, ...]


def fir(x: Tensor, taps: Tensor, up: int, down: int, pad: int, gain: float) -> Tensor:
    if taps.shape != (len(taps), len(taps)):
        raise ValueError(f"the filter must be square, not {tuple(taps.shape)}")
    size = tuple(((side - 1) * up + 1 + 2 * pad - len(taps)) // down + 1 for side in x.shape[2:])
    return _Resample.apply(x, k.small(taps, x), _Resampling(up, down, pad, gain, False, size))


class _Resample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, how: _Resampling) -> Tensor:
        x, width = k.channels_last(x), len(taps)
        shape = (*x.shape[:2], *how.out_size)
        y = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)
        integers = [*x.shape[2:], how.pad, how.flipped]
        constants = (("UP", how.up), ("DOWN", how.down), ("TAPS", width))
        k.launch("fir", k.pixel_grid(y), [x, taps, y], integers, [how.gain], constants)
        ctx.save_for_backward(taps)
        ctx.adjoint = _Resampling(
            how.down, how.up, width - 1 - how.pad, how.gain, not how.flipped, x.shape[2:]
        )
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:
        return _Resample.apply(dy, *ctx.saved_tensors, ctx.adjoint), None, None
