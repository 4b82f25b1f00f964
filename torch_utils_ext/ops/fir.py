"""`Ops.fir` on the kernel of `cuda/fir.cu`, and `Ops.between` on that of `cuda/between.cu`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from torch_utils_ext.kernels import launch as k
from torch_utils_ext.ops.bias_act import activation_of, checked_smalls, sample_stride

_STRIP = 8
_factors = WeakTensorKeyDictionary()


class Resampling(NamedTuple):
    up: int
    down: int
    pad: tuple[int, int]
    """Above and to the left. `out_size` settles the other two sides."""
    gain: float
    flipped: bool
    out_size: tuple[int, ...]


def factors(taps: Tensor) -> Tensor | None:
    """[2, width] whose outer product is that square filter, if there are such.

    Finding out waits for the device, so it is done once for each filter.
    """
    state = (0 if taps.is_inference() else taps._version, taps.data_ptr())
    if taps not in _factors or _factors[taps][0] != state:
        with torch.inference_mode(False):
            row, column = divmod(int(taps.abs().argmax()), taps.shape[1])
            down, across = taps[:, column], taps[row] / taps[row, column]
            exact = taps.shape[0] == taps.shape[1] and torch.allclose(down.outer(across), taps)
            _factors[taps] = (state, torch.stack([down, across]) if exact else None)
    return _factors[taps][1]


def _plan(
    x: Tensor, taps: Tensor, up: int, down: int, pad: int, gain: float
) -> tuple[Tensor, Resampling]:
    if (pair := factors(taps)) is None:
        raise ValueError("the filter must be square, and the outer product of two vectors")
    size = tuple(((side - 1) * up + 1 + 2 * pad - len(taps)) // down + 1 for side in x.shape[2:])
    return pair, Resampling(up, down, (pad, pad), gain, False, size)


def fir(x: Tensor, taps: Tensor, up: int, down: int, pad: int, gain: float) -> Tensor:
    return resample(x, *_plan(x, taps, up, down, pad, gain))


def resample(x: Tensor, pair: Tensor, how: Resampling) -> Tensor:
    """With the filter as `factors` gives it."""
    return _Resample.apply(x, k.small(pair, x), how)


def between(
    x: Tensor,
    taps: Tensor,
    scale: Tensor,
    noise: Tensor | None,
    bias: Tensor,
    next_scale: Tensor,
    slope: float,
    gain: float,
    clamp: float | None,
) -> Tensor:
    """With no gradient."""
    pair, how = _plan(x, taps, 1, 1, 1, 4.0)
    y = k.empty((*x.shape[:2], *how.out_size), x)
    smalls = checked_smalls(y, scale, noise, bias.flatten())
    next_scale_, *_ = checked_smalls(y, next_scale, None, None)
    rest = [*smalls, next_scale_, sample_stride(smalls[1]), *activation_of(slope, gain, clamp, x)]
    return _launch("between", x, k.small(pair, x), y, how, rest)


def _launch(
    name: str, x: Tensor, pair: Any, y: Tensor, how: Resampling, rest: Sequence[k.Field] = ()
) -> Tensor:
    samples, channels, rows, columns = y.shape
    shape = {"UP": how.up, "DOWN": how.down, "TAPS": pair.shape[1], "PHASE": how.pad[0] % how.up}
    fields = [
        k.channels_last(x),
        pair,
        y,
        *x.shape[2:],
        rows,
        *how.pad,
        how.flipped,
        float(how.gain),
    ]
    grid = (samples, -(-rows // _STRIP), columns, channels)
    k.launch(name, grid, [*fields, *rest], (*shape.items(), ("STRIP", _STRIP)))
    return y


class _Resample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pair: Tensor, how: Resampling) -> Tensor:
        ctx.save_for_backward(pair)
        top, left = (pair.shape[1] - 1 - pad for pad in how.pad)
        ctx.adjoint = Resampling(
            how.down, how.up, (top, left), how.gain, not how.flipped, x.shape[2:]
        )
        return _launch("fir", x, pair, k.empty((*x.shape[:2], *how.out_size), x), how)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:
        return _Resample.apply(dy, *ctx.saved_tensors, ctx.adjoint), None, None
