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
    samples, channels, rows, columns = x.shape
    if not (
        (scale is None or scale.shape == (samples, channels))
        and (noise is None or noise.shape in [(samples, 1, rows, columns), (1, 1, rows, columns)])
        and (bias is None or bias.shape == (channels,))
    ):
        raise ValueError(f"the scale, noise or bias does not fit {tuple(x.shape)}")
    activation = (gain, gain * slope, _as_stored(clamp, x.dtype))
    smalls = k.small(scale, x), k.small(noise, x), k.small(bias, x)
    return _Forward.apply(k.channels_last(x), *smalls, activation)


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
    k.launch("bias_act_backward", k.summing_grid(y), tensors, [y.shape[2] * y.shape[3]], activation)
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
        noise_stride = 0 if noise is None or len(noise) == 1 else x.shape[2] * x.shape[3]
        k.launch(
            "bias_act", k.pixel_grid(x), [x, scale, noise, bias, y], [noise_stride], activation
        )
        ctx.save_for_backward(y, None if scale is None else x, scale)
        ctx.activation = activation
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        y, x, scale = ctx.saved_tensors
        _, wants_scale, wants_noise, wants_bias, _ = ctx.needs_input_grad
        if not (torch.is_grad_enabled() or wants_noise):
            scale_parts = k.partial_sums(y) if wants_scale else None
            bias_parts = k.partial_sums(y) if wants_bias else None
            dx = _launch_backward(dy, y, ctx.activation, x, scale, scale_parts, bias_parts)
            dscale = None if scale_parts is None else scale_parts.sum([1, 2])
            return dx, dscale, None, None if bias_parts is None else bias_parts.sum([0, 1, 2]), None
        # A graph is wanted, or a sum across channels: go by differentiable pieces.
        inner = _ActivationBackward.apply(dy, y.detach(), ctx.activation)
        dx, dscale = (inner, None) if scale is None else modulate_backward(inner, x, scale)
        real = real_dtype(y.dtype)
        # Autograd sums this over samples where they shared the noise.
        dnoise = inner.sum(1, keepdim=True, dtype=real) if wants_noise else None
        return dx, dscale, dnoise, inner.sum([0, 2, 3], dtype=real) if wants_bias else None, None


class _ActivationBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dy: Tensor, y: Tensor, activation: Activation) -> Tensor:
        ctx.save_for_backward(y)
        ctx.activation = activation
        return _launch_backward(dy, y, activation)

    @staticmethod
    def backward(ctx: Any, ddx: Tensor) -> tuple[Tensor, None, None]:
        return _ActivationBackward.apply(ddx, *ctx.saved_tensors, ctx.activation), None, None
