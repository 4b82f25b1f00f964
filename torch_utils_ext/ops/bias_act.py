"""`Ops.bias_act` on the kernels of `cuda/bias_act.cu`."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

from torch_utils_ext.kernels import launch as k
from torch_utils_ext.kernels.source import real_dtype
from torch_utils_ext.ops.modulate import modulate_backward

Activation = tuple[float, float, float]  # gain above zero, gain below it, clamp


def bias_act(
    x: Tensor,
    scale: Tensor | None,
    noise: Tensor | None,
    bias: Tensor | None,
    slope: float,
    gain: float,
    clamp: float | None,
) -> Tensor:
    """The bias may also be [N, C]."""
    smalls = checked_smalls(x, scale, noise, bias)
    return _Forward.apply(k.channels_last(x), *smalls, activation_of(slope, gain, clamp, x))


def checked_smalls(
    x: Tensor, scale: Tensor | None, noise: Tensor | None, bias: Tensor | None
) -> tuple[Tensor | None, ...]:
    samples, channels, rows, columns = x.shape
    if not (
        (scale is None or scale.shape == (samples, channels))
        and (noise is None or noise.shape in [(samples, 1, rows, columns), (1, 1, rows, columns)])
        and (bias is None or bias.shape in [(channels,), (samples, channels)])
    ):
        raise ValueError(f"the scale, noise or bias does not fit {tuple(x.shape)}")
    return k.small(scale, x), k.small(noise, x), k.small(bias, x)


def sample_stride(values: Tensor | None) -> int:
    """Zero where all samples share them."""
    if values is None or values.ndim == 1 or len(values) == 1:
        return 0
    return math.prod(values.shape[1:])


def activation_of(slope: float, gain: float, clamp: float | None, x: Tensor) -> Activation:
    return float(gain), float(gain * slope), _as_stored(clamp, x.dtype)


@cache
def _as_stored(clamp: float | None, dtype: torch.dtype) -> float:
    """The backward knows a clamped value by its being at the limit, so both must round alike."""
    return math.inf if clamp is None else torch.tensor(clamp, dtype=dtype).item()


def _launch_backward(
    dy: Tensor,
    y: Tensor,
    activation: Activation,
    x: Tensor | None = None,
    scale: Tensor | None = None,
    dscale_parts: Tensor | None = None,
    dbias_parts: Tensor | None = None,
) -> Tensor:
    dx = torch.empty_like(y)
    tensors = [k.channels_last(dy), y, x, scale, dx, dscale_parts, dbias_parts]
    grid = k.run_grid(y, sums=dscale_parts is not None or dbias_parts is not None)
    k.launch("bias_act_backward", grid, [*tensors, k.pixels(y), *activation])
    return dx


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        scale: Tensor | None,
        noise: Tensor | None,
        bias: Tensor | None,
        activation: Activation,
    ) -> Tensor:
        y = torch.empty_like(x)
        integers = k.pixels(x), sample_stride(noise), sample_stride(bias)
        k.launch("bias_act", k.run_grid(x), [x, scale, noise, bias, y, *integers, *activation])
        ctx.bias_is_shared = bias is None or bias.ndim == 1
        ctx.save_for_backward(y, None if scale is None else x, scale)
        ctx.activation = activation
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        y, x, scale = ctx.saved_tensors
        _, wants_scale, wants_noise, wants_bias, _ = ctx.needs_input_grad
        samples = [0] * ctx.bias_is_shared
        if not (torch.is_grad_enabled() or wants_noise):
            scale_parts = k.partial_sums(y) if wants_scale else None
            bias_parts = k.partial_sums(y) if wants_bias else None
            dx = _launch_backward(dy, y, ctx.activation, x, scale, scale_parts, bias_parts)
            dscale = None if scale_parts is None else scale_parts.sum(1)
            return (
                dx,
                dscale,
                None,
                None if bias_parts is None else bias_parts.sum([*samples, 1]),
                None,
            )
        # A graph is wanted, or a sum across channels: go by differentiable pieces.
        inner = _ActivationBackward.apply(dy, y.detach(), ctx.activation)
        dx, dscale = (inner, None) if scale is None else modulate_backward(inner, x, scale)
        real = real_dtype(y.dtype)
        # Autograd sums this over samples where they shared the noise.
        dnoise = inner.sum(1, keepdim=True, dtype=real) if wants_noise else None
        return (
            dx,
            dscale,
            dnoise,
            inner.sum([*samples, 2, 3], dtype=real) if wants_bias else None,
            None,
        )


class _ActivationBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dy: Tensor, y: Tensor, activation: Activation) -> Tensor:
        ctx.save_for_backward(y)
        ctx.activation = activation
        return _launch_backward(dy, y, activation)

    @staticmethod
    def backward(ctx: Any, ddx: Tensor) -> tuple[Tensor, None, None]:
        return _ActivationBackward.apply(ddx, *ctx.saved_tensors, ctx.activation), None, None
