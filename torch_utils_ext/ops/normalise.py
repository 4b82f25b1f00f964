"""Instance norm, ReLU, reflection padding and a residual, on the kernels of `cuda/normalise.cu`.

For frozen networks: there is a gradient for `x` and `residual` only, and no second one.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_utils_ext.kernels import launch as k


def twin(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    rectifies: bool,
    margin: int,
) -> Tensor:
    # `F.instance_norm` transposes channels-last tensors. A batch norm over pixels, with a column
    # for each image and channel, moves only whole runs of channels.
    n, c, h, w = x.shape
    weight, bias = (p if p is None else p.repeat(n) for p in (weight, bias))
    pixels = x.permute(2, 3, 0, 1).reshape(h * w, n * c)
    pixels = F.batch_norm(pixels, None, None, weight, bias, training=True)
    y = pixels.view(h, w, n, c).permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)
    with torch.autocast(x.device.type, enabled=False):  # It would pad a float32 copy.
        y = F.pad(y.relu() if rectifies else y, (margin,) * 4, mode="reflect")
    return y if residual is None else y + residual


def normalise(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    rectifies: bool,
    margin: int,
) -> Tensor:
    samples, channels, rows, columns = x.shape
    shape = (samples, channels, rows + 2 * margin, columns + 2 * margin)
    if not (
        margin < min(rows, columns)
        and (residual is None or (residual.shape, residual.dtype) == (shape, x.dtype))
        and all(values is None or values.shape == (channels,) for values in (weight, bias))
    ):
        raise ValueError(f"the margin, residual, weight or bias does not fit {tuple(x.shape)}")
    residual = None if residual is None else k.channels_last(residual)
    affine = k.small(weight, x), k.small(bias, x)
    return _Normalise.apply(k.channels_last(x), residual, *affine, shape, (margin, rectifies))


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        residual: Tensor | None,
        weight: Tensor | None,
        bias: Tensor | None,
        shape: tuple[int, ...],
        how: tuple[int, bool],
    ) -> Tensor:
        ctx.integers = [*x.shape[2:], *how]
        moments = _sums("normalise_moments", x, [None] * 5, ctx.integers)
        y = k.empty(shape, x)
        tensors = [x, moments, weight, bias, residual, None, y]
        k.launch("normalise", k.run_grid(y), [*tensors, *ctx.integers])
        ctx.save_for_backward(x, moments, weight, bias)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, *saved = ctx.saved_tensors
        saved, dx = [*saved, k.channels_last(dy)], torch.empty_like(x)
        dmoments = _sums("normalise_backward_moments", x, [*saved, None], ctx.integers)
        k.launch("normalise_backward", k.run_grid(x), [x, *saved, dmoments, dx, *ctx.integers])
        return dx, dy if ctx.needs_input_grad[1] else None, None, None, None, None


def _sums(name: str, x: Tensor, tensors: list[Tensor | None], integers: list[int]) -> Tensor:
    parts = k.partial_sums(x, 2)
    k.launch(name, k.run_grid(x, sums=True), [x, *tensors, parts, *integers])
    return parts.sum(2)
