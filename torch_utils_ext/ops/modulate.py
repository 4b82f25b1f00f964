"""`Ops.modulate` on the kernels of `cuda/modulate.cu`."""

from typing import Any

import torch
from torch import Tensor

from torch_utils_ext.kernels import launch as k


def modulate(x: Tensor, scale: Tensor) -> Tensor:
    if scale.shape != x.shape[:2]:
        raise ValueError(f"a scale of {tuple(scale.shape)} does not fit {tuple(x.shape)}")
    return _Forward.apply(k.channels_last(x), k.small(scale, x))


def modulate_backward(dy: Tensor, x: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """dy * scale, and the sum of dy * x over pixels."""
    return _Backward.apply(k.channels_last(dy), k.channels_last(x), k.small(scale, x))


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor) -> Tensor:
        ctx.save_for_backward(x, scale)
        y = torch.empty_like(x)
        k.launch("modulate", k.run_grid(x), [x, scale, y, k.pixels(x)])
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor]:
        return modulate_backward(dy, *ctx.saved_tensors)


class _Backward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dy: Tensor, x: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(dy, x, scale)
        dx, parts = torch.empty_like(x), k.partial_sums(x)
        fields: list[k.Field] = [dy, x, scale, dx, parts, k.pixels(x)]
        k.launch("modulate_backward", k.run_grid(x, sums=True), fields)
        return dx, parts.sum(1)

    @staticmethod
    def backward(ctx: Any, ddx: Tensor, ddscale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Both outputs are bilinear, so the two kernels are closed under differentiation.
        dy, x, scale = ctx.saved_tensors
        return modulate(ddx, scale) + modulate(x, ddscale), *modulate_backward(dy, ddx, ddscale)
