"""`Ops.inverse_haar` on the kernels of `cuda/inverse_haar.cu`."""

from typing import Any

import torch
from torch import Tensor

from torch_utils_ext.kernels import launch as k


def inverse_haar(x: Tensor) -> Tensor:
    if x.shape[1] % 4:
        raise ValueError(f"a set of four bands does not fit {tuple(x.shape)}")
    return _Inverse.apply(k.channels_last(x))


def _launch(name: str, picture: Tensor, bands: Tensor) -> None:
    samples, _, rows, columns = bands.shape
    k.launch(name, (samples, rows, columns, picture.shape[1]), [picture, bands])


class _Inverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bands: Tensor) -> Tensor:
        samples, channels, rows, columns = bands.shape
        picture = k.empty((samples, channels // 4, 2 * rows, 2 * columns), bands)
        _launch("inverse_haar", picture, bands)
        return picture

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        return _Adjoint.apply(k.channels_last(dy))


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, picture: Tensor) -> Tensor:
        samples, channels, rows, columns = picture.shape
        bands = k.empty((samples, 4 * channels, rows // 2, columns // 2), picture)
        _launch("inverse_haar_backward", picture, bands)
        return bands

    @staticmethod
    def backward(ctx: Any, ddx: Tensor) -> Tensor:
        return inverse_haar(ddx)
