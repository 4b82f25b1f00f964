"""Tells a sample's subject from its background, by the generator's own features.

Outlines enclose the subject, but they have gaps and clutter. A linear fit to them over many pixels
has neither, since the generator must know which pixels are which in order to paint them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.descriptors import enclosed
from sketch_plugin.sampling import for_every_layer
from torch_utils_ext.networks import Generator

_PX, _FEATURES_PX = 16, 32
_RIDGE = 0.01


def pictures_and_features(generator: Generator, w: Tensor) -> tuple[Tensor, Tensor]:
    """With the constant noise. The features are [N, pixels, C], of unit length."""
    wanted = min(generator.img_resolution // 2, _FEATURES_PX)
    for stage in generator.synthesis._stages(for_every_layer(generator, w), "const", False):
        x, picture = stage
        if x.shape[-1] <= max(wanted, 4):
            features = x
    assert picture is not None
    pooled = F.adaptive_avg_pool2d(features, _PX).float()
    return picture.contiguous(), F.normalize(pooled).flatten(2).transpose(1, 2)


def fit_reader(features: Tensor, sketches: Tensor) -> dict[str, Tensor]:
    inside = F.adaptive_avg_pool2d(enclosed(sketches), _PX).flatten().cpu().double()
    pixels = features.flatten(0, 1).cpu().double()
    mean, spread = pixels.mean(0), pixels.std(0) + 1e-6
    pixels = (pixels - mean) / spread
    covariance = pixels.T @ pixels / len(pixels) + _RIDGE * torch.eye(len(mean))
    weight = torch.linalg.solve(covariance, pixels.T @ inside / len(pixels)) / spread
    return {"weight": weight.float(), "bias": (inside.mean() - mean @ weight).float()}


def hardened(masks: Tensor) -> Tensor:
    """A faint haze far out would swell a mask's moments."""
    return ((masks - 0.3) / 0.4).clamp(0, 1)


def subject_masks(features: Tensor, reader: dict[str, Tensor]) -> Tensor:
    """[N, 1, S, S] from 0 to 1."""
    return hardened((features * reader["weight"]).sum(2) + reader["bias"]).view(-1, 1, _PX, _PX)
