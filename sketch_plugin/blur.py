"""Gaussian blurs as matrices, which need no padding and beat a thin convolution."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def blur_matrix(images: Tensor, sigma_px: float, cells: int | None = None) -> Tensor:
    """[cells, S]: Gaussian averages along one axis, by default one for each pixel."""
    size = images.shape[-1]
    cells = cells or size
    position = torch.arange(size, device=images.device, dtype=images.dtype)
    centres = (position.new_ones(cells).cumsum(0) - 0.5) * (size / cells) - 0.5
    exponent = -0.5 * ((centres[:, None] - position) / sigma_px) ** 2
    # The far tails would be denormal numbers, which stall a CPU.
    return F.threshold(exponent, -10, -math.inf).softmax(1)


def blurred(images: Tensor, sigma_px: float, cells: int | None = None) -> Tensor:
    matrix = blur_matrix(images, sigma_px, cells)
    return matrix @ images @ matrix.T


def slopes(images: Tensor, sigma_px: float) -> tuple[Tensor, Tensor]:
    """Rightward and downward, after that blur."""
    blur = blur_matrix(images, sigma_px)
    (derivative,) = torch.gradient(blur, dim=0)
    return blur @ images @ derivative.T, derivative @ images @ blur.T
