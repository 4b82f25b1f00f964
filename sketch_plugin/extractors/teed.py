"""TEED: Soria et al., "Tiny and Efficient Model for the Edge Detection Generalization" (2023)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.extractors.base import Extractor, Weights, copy_weights, no_autocast

_MEAN_BGR = (103.939, 116.779, 123.68)
_PAPER_LOGIT, _INK_LOGIT = 0.2, 1.2
_MARGIN_PX = 8


class Teed(Extractor):
    signature_keys = frozenset({"block_cat.DWconv1.weight", "up_block_3.features.5.weight"})
    drawn_width_px = 2.7  # Measured with the BIPED weights, as ink area over skeleton length.
    mean_bgr: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        layers: dict[str, nn.Module] = {}

        def conv(key: str, *shape: int, groups: int = 1) -> nn.Module:
            inputs, outputs, kernel, stride, padding = shape
            layers[key] = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups)
            return layers[key]

        def doubling(key: str, first: int, inputs: int, outputs: int, kernel: int) -> nn.Module:
            up = nn.ConvTranspose2d(outputs, outputs, kernel, 2, kernel // 2 - 1)
            layers[f"{key}.features.{first + 2}"] = up
            return _around_smish(conv(f"{key}.features.{first}", inputs, outputs, 1, 1, 0), up)

        self.block1 = _around_smish(
            conv("block_1.conv1", 3, 16, 3, 2, 1), conv("block_1.conv2", 16, 16, 3, 1, 1)
        )
        self.block2 = _around_smish(
            conv("block_2.conv1", 16, 32, 3, 1, 1), conv("block_2.conv2", 32, 32, 3, 1, 1)
        )
        self.block3 = _around_smish(
            conv("dblock_3.denselayer1.conv1", 32, 48, 3, 1, 2),
            conv("dblock_3.denselayer1.conv2", 48, 48, 3, 1, 0),
        )
        self.skip1 = conv("side_1.conv", 16, 32, 1, 2, 0)
        self.skip2 = conv("pre_dense_3.conv", 32, 48, 1, 1, 0)
        self.up1 = doubling("up_block_1", 0, 16, 1, 2)
        self.up2 = doubling("up_block_2", 0, 32, 1, 2)
        self.up3 = nn.Sequential(
            doubling("up_block_3", 0, 48, 16, 4), doubling("up_block_3", 3, 16, 1, 4)
        )
        self.fuse1 = conv("block_cat.DWconv1", 3, 24, 3, 1, 1, groups=3)
        self.fuse2 = conv("block_cat.DWconv2", 24, 24, 3, 1, 1, groups=24)
        copy_weights(layers, weights)
        self.register_buffer("mean_bgr", torch.tensor(_MEAN_BGR).view(3, 1, 1), persistent=False)

    def edge_logits(self, photos: Tensor) -> Tensor:
        """The authors' fused output: high on edges, and never below about -0.25."""
        bgr = (photos.flip(1) + 1) * 127.5 - self.mean_bgr
        fine = _smish(self.block1(bgr.contiguous(memory_format=torch.channels_last)))
        middle = self.block2(fine)
        pooled = F.max_pool2d(middle, 3, 2, 1)
        coarse = (self.block3(_smish(pooled + self.skip1(fine))) + self.skip2(pooled)) / 2
        maps = torch.cat([self.up1(fine), self.up2(middle), self.up3(coarse)], 1)
        fused = self.fuse1(_smish(maps).contiguous(memory_format=torch.channels_last))
        return _smish((fused + self.fuse2(_smish(fused))).sum(1, keepdim=True).float())

    def draw(self, photos: Tensor) -> Tensor:
        zoom = _zoom(photos.shape[-1])
        with no_autocast(photos):
            enlarged = F.interpolate(photos, scale_factor=zoom, mode="bilinear")
            # The network's zero padding leaves marks along the border, so those are cut off.
            padded = F.pad(enlarged, (_MARGIN_PX,) * 4, mode="replicate")
        logits = self.edge_logits(padded)[..., _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
        # Fixed levels, where the authors stretch each map from its minimum to its maximum: that
        # leaves most strokes grey, and turns a plain photo into noise.
        ink = ((logits - _PAPER_LOGIT) / (_INK_LOGIT - _PAPER_LOGIT)).clamp(0, 1)
        return 1 - 2 * F.avg_pool2d(ink, zoom)

    def stroke_width_px(self, size: int) -> float:
        return super().stroke_width_px(size) / _zoom(size)


def _zoom(size: int) -> int:
    """TEED's strokes have one width at every size, and would clog a small photo."""
    return 2 if size < 128 else 1


def _smish(x: Tensor) -> Tensor:
    return x * x.sigmoid().log1p().tanh()


class _Smish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _smish(x)


def _around_smish(first: nn.Module, second: nn.Module) -> nn.Module:
    return nn.Sequential(first, _Smish(), second)
