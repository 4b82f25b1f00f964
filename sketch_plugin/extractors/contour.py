"""Outlines without weights: Canny's steps, each replaced by a differentiable one."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors.base import Extractor, full_precision

_TOE = 0.1
_NOISE = 0.02
_REL = 0.3
_TEX = 1.5
_SIG = 0.5
_CH = 2.0


class Contour(Extractor):
    max_size = 128
    drawn_width_px = 1.5

    def draw(self, photos: Tensor) -> Tensor:
        with full_precision(photos):
            size = photos.shape[-1]
            colours = _opponent_colours(photos.contiguous())
            blur = _gaussian_matrix(colours, _SIG + size / 128)
            (slope,) = torch.gradient(blur, dim=0)
            dx, dy = blur @ colours @ slope.T, slope @ colours @ blur.T
            xx, xy, yy = ((a * b).sum(1, keepdim=True) for a, b in ((dx, dx), (dx, dy), (dy, dy)))
            energy = xx + yy + 1e-6
            strength = energy.sqrt()
            distance = _distance_to_crest(strength, xx / energy, xy / energy, yy / energy)
            coverage = (self.drawn_width_px / 2 + 0.5 - distance).clamp(0, 1)
            return 1 - 2 * coverage * _salience(strength)


def _opponent_colours(photos: Tensor) -> Tensor:
    red, green, blue = torch.asinh((photos + 1) / (2 * _TOE)).unbind(1)
    return (
        torch.stack(
            [(red + green + blue) / 3, _CH * (red - green) / 2, _CH * (red + green - 2 * blue) / 4],
            1,
        )
        / 3
    )


def _gaussian_matrix(images: Tensor, sigma_px: float) -> Tensor:
    position = torch.arange(images.shape[-1], device=images.device, dtype=images.dtype)
    return F.threshold(
        (-0.5 * ((position[:, None] - position) / sigma_px) ** 2).softmax(1), 1e-6, 0
    )


def _distance_to_crest(strength: Tensor, xx: Tensor, xy: Tensor, yy: Tensor) -> Tensor:
    height = F.pad((strength + _NOISE / 4).log(), (1, 1, 1, 1), mode="replicate")
    across = (height[..., 2:] - height[..., :-2]) / 2
    hx, hy = across[..., 1:-1, :], (height[..., 2:, 1:-1] - height[..., :-2, 1:-1]) / 2
    hxx = height[..., 1:-1, :].diff(n=2, dim=-1)
    hyy = height[..., 1:-1].diff(n=2, dim=-2)
    hxy = (across[..., 2:, :] - across[..., :-2, :]) / 2
    rise = (xx * hx * hx + 2 * xy * hx * hy + yy * hy * hy).clamp(min=0)
    bend = -(xx * hxx + 2 * xy * hxy + yy * hyy)
    return (rise + 1e-4).sqrt() / bend.clamp(min=1e-3)


def _salience(strength: Tensor) -> Tensor:
    size = strength.shape[-1]
    near = _gaussian_matrix(strength, 1 + size / 32)
    texture = near @ strength @ near.T
    typical = (strength**3).sum((2, 3), keepdim=True) / (strength**2).sum((2, 3), keepdim=True)
    threshold = _NOISE / 2 + _REL * typical + _TEX / 3 * texture
    return F.hardsigmoid(12 * (strength / threshold - 1))
