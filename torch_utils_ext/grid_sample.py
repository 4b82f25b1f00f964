"""Bilinear resampling that an R1 penalty can differentiate through on every supported torch.

For a fixed grid, sampling is linear in the images. So its derivative is its transpose, whose
derivative is sampling again, and two functions that call each other give every order.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_BILINEAR = _ZERO_PADDING = 0  # ATen's numbers for these modes


def grid_sample(images: Tensor, grid: Tensor) -> Tensor:
    """Samples images [N, C, H, W] at grid [N, H', W', 2], with zeros outside the images.

    The grid holds (x, y), with -1 and 1 at the images' outer edges (`align_corners=False`).
    A grid that needs a gradient of its own gets only the derivatives that torch provides.
    """
    return _sample(images, grid) if grid.requires_grad else _Sample.apply(images, grid)


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(images, grid, "bilinear", "zeros", align_corners=False)


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, grid: Tensor) -> Tensor:
        samples = _sample(images, grid)
        ctx.images_shape = images.shape
        ctx.save_for_backward(grid.to(samples.dtype))  # Autocast may have promoted it.
        return samples

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Scatter.apply(gradient, *ctx.saved_tensors, ctx.images_shape), None


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, samples: Tensor, grid: Tensor, images_shape: torch.Size) -> Tensor:
        ctx.save_for_backward(grid)
        # The images' values matter only to the grid's gradient, so they need not be kept.
        placeholder = samples.new_zeros(()).expand(images_shape)
        images, _ = torch.ops.aten.grid_sampler_2d_backward(
            samples, placeholder, grid, _BILINEAR, _ZERO_PADDING, False, [True, False]
        )
        return images

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Sample.apply(gradient, *ctx.saved_tensors), None, None
