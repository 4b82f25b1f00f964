"""PhotoSketch and Informative Drawings: one residual encoder-decoder under two sets of keys."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.extractors.base import Extractor, Weights, copy_weights, no_autocast


class _ResNet(nn.Sequential):
    """RGB to one float32 channel of logits."""

    def __init__(self, num_blocks: int, affine: bool) -> None:
        def normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
            return nn.Sequential(conv, _ImageNorm(conv.out_channels, affine), nn.ReLU(inplace=True))

        # The norms cancel any bias before them, so those of Informative Drawings go unread.
        super().__init__(
            normed(_Stem(3, 64, 7, bias=False)),
            *(normed(nn.Conv2d(c, 2 * c, 3, 2, 1, bias=False)) for c in (64, 128)),
            *(_Block(256, affine) for _ in range(num_blocks)),
            *(normed(nn.ConvTranspose2d(2 * c, c, 3, 2, 1, 1, bias=False)) for c in (128, 64)),
            _Head(64, 1, 7),
        )

    def load(self, weights: Weights, keys: Sequence[str]) -> None:
        """`keys` has the checkpoint's name for each layer with parameters, in running order."""
        layers = [layer for layer in self.modules() if list(layer.parameters(recurse=False))]
        copy_weights(dict(zip(keys, layers, strict=True)), weights)


class PhotoSketch(Extractor):
    """Li et al., "Photo-Sketching: Inferring Contour Drawings from Images" (2019)."""

    signature_keys = frozenset({"model.10.conv_block.6.weight", "model.26.weight"})
    drawn_width_px = 2.0  # Assumed: not measured on the published weights.

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        blocks = [f"{block}.conv_block.{i}" for block in range(10, 19) for i in (1, 2, 6, 7)]
        layers = (1, 2, 4, 5, 7, 8, *blocks, 19, 20, 22, 23, 26)
        self.network = _ResNet(num_blocks=9, affine=True)
        self.network.load(weights, [f"model.{layer}" for layer in layers])

    def draw(self, photos: Tensor) -> Tensor:
        return self.network(photos).tanh()


class InformativeDrawings(Extractor):
    """Chan et al., "Learning to Generate Line Drawings That Convey Geometry and Semantics"."""

    signature_keys = frozenset({"model0.1.weight", "model4.1.weight"})
    drawn_width_px = 1.5  # Assumed: not measured on the published weights.

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        # Three as published, but the authors' training script takes the number as an option.
        num_blocks = max(3, sum(key.endswith(".conv_block.1.weight") for key in weights))
        blocks = [f"2.{block}.conv_block.{i}" for block in range(num_blocks) for i in (1, 5)]
        layers = ("0.1", "1.0", "1.3", *blocks, "3.0", "3.3", "4.1")
        self.network = _ResNet(num_blocks, affine=False)
        self.network.load(weights, [f"model{layer}" for layer in layers])

    def draw(self, photos: Tensor) -> Tensor:
        return self.network((photos + 1) / 2).sigmoid() * 2 - 1


class _ImageNorm(nn.Module):
    """Instance norm, which is what PhotoSketch's training-mode batch norm does to one image."""

    def __init__(self, channels: int, affine: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None

    def forward(self, x: Tensor) -> Tensor:
        # `F.instance_norm` transposes channels-last tensors. A batch norm over pixels, with a
        # column for each image and channel, moves only whole runs of channels.
        n, c, h, w = x.shape
        weight, bias = (p if p is None else p.repeat(n) for p in (self.weight, self.bias))
        pixels = x.permute(2, 3, 0, 1).reshape(h * w, n * c)
        pixels = F.batch_norm(pixels, None, None, weight, bias, training=True)
        return (
            pixels.view(h, w, n, c)
            .permute(2, 3, 0, 1)
            .contiguous(memory_format=torch.channels_last)
        )


class _Block(nn.Module):
    def __init__(self, channels: int, affine: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, bias=False)
        self.norm1 = _ImageNorm(channels, affine)
        self.conv2 = nn.Conv2d(channels, channels, 3, bias=False)
        self.norm2 = _ImageNorm(channels, affine)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.norm1(self.conv1(_reflect(x, 1))).relu()
        return x + self.norm2(self.conv2(_reflect(hidden, 1)))


class _Stem(nn.Conv2d):
    """The first convolution, with its kernel's columns as input channels: three fill no vector."""

    def forward(self, photos: Tensor) -> Tensor:
        # The norm that follows cancels the mean colour anyway, and bfloat16 would spend its few
        # digits on it.
        padded = _reflect(photos - photos.mean((2, 3), keepdim=True), 3)
        columns = torch.cat([padded.narrow(3, i, photos.shape[3]) for i in range(7)], 1)
        kernel = torch.cat(self.weight.split(1, dim=3), 1)
        return F.conv2d(columns.contiguous(memory_format=torch.channels_last), kernel)


class _Head(nn.Conv2d):
    """The last convolution, with its kernel's columns as output channels, for the same reason."""

    def forward(self, x: Tensor) -> Tensor:
        columns = F.conv2d(_reflect(x, 3), self.weight.transpose(0, 3)).float()
        shifted = [column.narrow(3, i, x.shape[3]) for i, column in enumerate(columns.split(1, 1))]
        return torch.stack(shifted).sum(0) + self.get_parameter("bias")


def _reflect(x: Tensor, margin: int) -> Tensor:
    with no_autocast(x):  # On the CPU, autocast would pad a float32 copy.
        return F.pad(x, (margin,) * 4, mode="reflect")
