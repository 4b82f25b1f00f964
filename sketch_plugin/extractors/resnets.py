"""PhotoSketch and Informative Drawings: one residual encoder-decoder under two sets of keys."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.extractors.base import Extractor, Weights, copy_weights
from torch_utils_ext.ops import normalised


class _ResNet(nn.Sequential):
    """RGB to one float32 channel of logits."""

    def __init__(self, num_blocks: int, affine: bool) -> None:
        def normed(conv: nn.Conv2d | nn.ConvTranspose2d, margin: int = 0) -> nn.Module:
            return nn.Sequential(conv, _ImageNorm(conv.out_channels, affine, True, margin))

        # The norms cancel any bias before them, so those of Informative Drawings go unread.
        super().__init__(
            normed(_Stem(3, 64, 7, bias=False)),
            normed(nn.Conv2d(64, 128, 3, 2, 1, bias=False)),
            normed(nn.Conv2d(128, 256, 3, 2, 1, bias=False), margin=1),
            *(_Block(256, affine) for _ in range(num_blocks)),
            nn.ZeroPad2d(-1),
            normed(nn.ConvTranspose2d(256, 128, 3, 2, 1, 1, bias=False)),
            normed(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1, bias=False), margin=3),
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
    """Instance norm, which is what PhotoSketch's training-mode batch norm does to one image.

    It also adds the reflected margin that the next convolution needs.
    """

    def __init__(self, channels: int, affine: bool, rectifies: bool, margin: int) -> None:
        super().__init__()
        self.rectifies, self.margin = rectifies, margin
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return normalised(x, residual, self.weight, self.bias, self.rectifies, self.margin)


class _Block(nn.Module):
    """Takes and gives features with a reflected margin of one pixel."""

    def __init__(self, channels: int, affine: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, bias=False)
        self.norm1 = _ImageNorm(channels, affine, True, 1)
        self.conv2 = nn.Conv2d(channels, channels, 3, bias=False)
        self.norm2 = _ImageNorm(channels, affine, False, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm2(self.conv2(self.norm1(self.conv1(x))), x)


class _Stem(nn.Conv2d):
    """The first convolution, with its kernel's columns as input channels: three fill no vector."""

    def forward(self, photos: Tensor) -> Tensor:
        # The norm that follows cancels the mean colour anyway, and bfloat16 would spend its few
        # digits on it.
        padded = F.pad(photos - photos.mean((2, 3), keepdim=True), (3,) * 4, mode="reflect")
        # An eighth column, of zero weights, makes the channels a multiple of eight.
        columns = torch.cat([padded.narrow(3, i % 7, photos.shape[3]) for i in range(8)], 1)
        kernel = torch.cat(F.pad(self.weight, [0, 1]).split(1, dim=3), 1)
        return F.conv2d(columns.contiguous(memory_format=torch.channels_last), kernel)


class _Head(nn.Conv2d):
    """The last convolution, with its kernel's columns as output channels, for the same reason."""

    def forward(self, padded: Tensor) -> Tensor:
        columns = F.conv2d(padded, F.pad(self.weight, [0, 1]).transpose(0, 3)).float()
        # Column i of each window is wanted from channel i.
        windows = columns[:, :7].unfold(3, 7, 1)
        return windows.diagonal(dim1=1, dim2=4).sum(3)[:, None] + self.get_parameter("bias")
