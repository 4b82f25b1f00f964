"""Runs the host's own `bias_act` and `upfirdn2d` on our kernels, in place of its extensions.

What our kernels do not cover takes the host's reference code, so nothing is ever built.
"""

import functools
import math
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from torch_utils_ext.kernels.launch import lanes
from torch_utils_ext.ops import bias_act as fused_bias_act
from torch_utils_ext.ops.fir import Resampling, factors, resample
from torch_utils_ext.ops.selfcheck import trusted

_SLOPES = {"linear": 1.0, "relu": 0.0, "lrelu": 0.2}
_MOST_LANES, _MOST_TAPS = 16, 16


def _is_planar(x: Tensor) -> bool:
    return not (x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last))


def serve_bias_act(host: ModuleType) -> None:
    stock = host.bias_act

    @functools.wraps(stock)
    def bias_act(
        x: Tensor,
        b: Tensor | None = None,
        dim: int = 1,
        act: str = "linear",
        alpha: float | None = None,
        gain: float | None = None,
        clamp: float | None = None,
        impl: str = "cuda",
    ) -> Tensor:
        # The host adds in place to a plain linear output, which our backward would need to keep.
        fits = act in _SLOPES and (act, clamp) != ("linear", None) and dim == 1 and x.ndim in (2, 4)
        if impl == "cuda" and fits and x.numel():
            slope = alpha if act == "lrelu" and alpha is not None else _SLOPES[act]
            factor = host.activation_funcs[act].def_gain if gain is None else gain
            packed, bias = _packed(x, b)
            if factor > 0 and slope >= 0 and trusted("bias_act", x.device, x.dtype, lanes(packed)):
                y = fused_bias_act.bias_act(packed, None, None, bias, slope, factor, clamp)
                return y.permute(0, 2, 3, 1).view(x.shape) if _is_planar(x) else y
        return stock(x, b, dim, act, alpha, gain, clamp, "ref")

    vars(host)["bias_act"] = bias_act


def _packed(x: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """A planar tensor, uncopied: each plane is a sample, with runs of its pixels as channels."""
    if x.ndim == 2:
        return x[:, :, None, None], bias
    if not _is_planar(x):
        return x, bias
    run = math.gcd(x.shape[2] * x.shape[3], _MOST_LANES)
    packed = x.reshape(len(x) * x.shape[1], -1, 1, run).permute(0, 3, 1, 2)
    return packed, None if bias is None else bias[:, None].expand(len(x), -1, run).reshape(-1, run)


def serve_upfirdn2d(host: ModuleType) -> None:
    stock = host.upfirdn2d

    @functools.wraps(stock)
    def upfirdn2d(
        x: Tensor,
        f: Tensor | None,
        up: Any = 1,
        down: Any = 1,
        padding: Any = 0,
        flip_filter: bool = False,
        gain: float = 1,
        impl: str = "cuda",
    ) -> Tensor:
        ups, downs = host._parse_scaling(up), host._parse_scaling(down)
        pair = None if f is None else f.expand(2, -1) if f.ndim == 1 else factors(f)
        alike = len(set(ups)) == len(set(downs)) == 1 and max(*ups, *downs) <= 2
        if impl == "cuda" and alike and pair is not None and pair.shape[1] <= _MOST_TAPS:
            left, right, top, bottom = host._parse_padding(padding)
            (up, _), (down, _), width = ups, downs, pair.shape[1]
            sides = zip(x.shape[2:], (top + bottom, left + right), strict=True)
            size = tuple((side * up + pads - width) // down + 1 for side, pads in sides)
            planes = x.flatten(0, 1)[:, None] if _is_planar(x) else x
            variant = (lanes(planes), up, down, width, top % up)
            if min(size) > 0 and trusted("fir", x.device, x.dtype, *variant):
                how = Resampling(up, down, (top, left), gain, flip_filter, size)
                y = resample(planes, pair, how)
                return y.view(*x.shape[:2], *size)
        return stock(x, f, up, down, padding, flip_filter, gain, "ref")

    vars(host)["upfirdn2d"] = upfirdn2d
