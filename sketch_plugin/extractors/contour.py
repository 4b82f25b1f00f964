"""Outlines without weights: Canny's steps, each replaced by a differentiable one."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.blur import blurred, slopes
from sketch_plugin.extractors.base import Extractor, no_autocast

# Of the range from black to white. Above it, brightness counts by ratio; below, it fades out.
_SHADOW_LEVEL = 0.05
# Of the same range, per pixel: a slope that is never an edge, however plain the photo.
_NOISE_SLOPE = 0.01


class Contour(Extractor):
    """Inks the pixels near a crest of the colour gradient that stands out from its surroundings.

    Contrast decides only whether a stroke is drawn. Its width and darkness come from the
    distance to the crest, so strokes are even, and their gradients move the edge under them.
    """

    max_size = 128
    drawn_width_px = 1.5

    def draw(self, photos: Tensor) -> Tensor:
        with no_autocast(photos):  # Second differences need more digits than bfloat16 has.
            colours = opponent_colours(photos.contiguous())
            slope, distance_px = crests(colours, sigma_px=0.5 + photos.shape[-1] / 192)
            coverage = (self.drawn_width_px / 2 + 0.5 - distance_px).clamp(0, 1)
            return 1 - 2 * coverage * _salience(slope)


def crests(maps: Tensor, sigma_px: float) -> tuple[Tensor, Tensor]:
    """[N, 1, S, S] each: how steeply [N, C, S, S] change, and how far off the steepest line is."""
    dx, dy = slopes(maps, sigma_px)
    # The structure tensor: summed over channels, opposite slopes do not cancel.
    xx, xy, yy = (product.sum(1, keepdim=True) for product in (dx * dx, dx * dy, dy * dy))
    energy = xx + yy + 1e-6
    slope = energy.sqrt()
    return slope, _distance_to_crest(slope, xx / energy, xy / energy, yy / energy)


def opponent_colours(photos: Tensor) -> Tensor:
    """Lightness, red against green, and yellow against blue."""
    # A generator's ripples below black are invisible in its pictures and must not draw.
    red, green, blue = ((photos.clamp(-1, 1) + 1) / 2).unbind(1)
    grey = (red + green + blue) / 3
    # The logarithm parts dark objects from a darker ground; the linear share keeps bright edges.
    lifted = (1 + (grey / _SHADOW_LEVEL) ** 2).log() / math.log(1 + _SHADOW_LEVEL**-2)
    return torch.stack([0.6 * lifted + 0.4 * grey, red - green, (red + green) / 2 - blue], 1)


def _distance_to_crest(slope: Tensor, xx: Tensor, xy: Tensor, yy: Tensor) -> Tensor:
    """The length of a Newton step across the edge, whose normal's outer product is xx, xy, yy.

    The slope across a blurred step is a Gaussian, so on its logarithm one step is exact.
    """
    height = F.pad((slope + _NOISE_SLOPE / 2).log(), (1, 1, 1, 1), mode="replicate")
    rows, columns = height[..., 1:-1, :], height[..., 1:-1]
    hx, hy = _central_difference(rows, -1), _central_difference(columns, -2)
    hxx, hyy = rows.diff(n=2, dim=-1), columns.diff(n=2, dim=-2)
    hxy = _central_difference(_central_difference(height, -1), -2)
    # The two floors put plains and valleys, where the step is 0 / 0, ten pixels from any crest.
    rise = (xx * hx * hx + 2 * xy * hx * hy + yy * hy * hy + 1e-4).sqrt()
    bend = -(xx * hxx + 2 * xy * hxy + yy * hyy)
    return rise / bend.clamp(min=1e-3)


def _central_difference(x: Tensor, dim: int) -> Tensor:
    length = x.shape[dim] - 2
    return (x.narrow(dim, 2, length) - x.narrow(dim, 0, length)) / 2


def _salience(slope: Tensor) -> Tensor:
    """1 where the slope beats both the photo's typical edge and the texture nearby, else 0."""
    typical = slope.square().sum((2, 3), keepdim=True) / slope.sum((2, 3), keepdim=True)
    threshold = _NOISE_SLOPE + 0.4 * typical + 0.5 * blurred(slope, 1 + slope.shape[-1] / 32)
    return (3 * (slope / threshold - 1) + 0.6).clamp(0, 1)
