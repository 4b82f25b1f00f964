"""MobileStyleGAN (Sergei Belousov, 2021): StyleGAN2's mapping before a synthesis of depthwise
convolutions that works on Haar wavelets.

Pickles embed this file after `networks.py`, so the same rules hold: torch 1.7 and Python 3.7.
Every gain, and the demodulation, which does not depend on the style here, is part of a weight.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from torch_utils_ext.networks import (
    ACTIVATIONS,
    Dense,
    Generator,
    Layer,
    SynthesisProtocol,
    layer_noise,
    persistent,
    random_weights,
)

_SLOPE = ACTIVATIONS["lrelu"][0]


@persistent
class MobileConv(Layer):
    """The weights of a style, a 3x3 convolution, noise and a bias. Above 4x4, that convolution is
    a depthwise one and then a pointwise one. Its block runs it, since the steps of two fuse."""

    noise_const: Tensor

    def __init__(self, in_channels: int, out_channels: int, w_dim: int, resolution: int) -> None:
        super().__init__()
        self.resolution, self.activation, self.conv_clamp = resolution, "lrelu", None
        self.affine = Dense(w_dim, in_channels, bias_init=1.0)
        size = 3 if resolution == 4 else 1
        if resolution > 4:
            self.depthwise = nn.Parameter(random_weights([in_channels, 1, 3, 3], 1 / 3))
        shape = [out_channels, in_channels, size, size]
        self.weight = nn.Parameter(random_weights(shape, in_channels**-0.5 / size))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.noise_strength = nn.Parameter(torch.zeros([]))
        self.register_buffer("noise_const", random_weights([resolution, resolution]))

    def noise(self, samples: int, mode: str) -> Tensor | None:
        return layer_noise(self.noise_const, self.noise_strength, samples, mode)


@persistent
class ToWavelets(Layer):
    def __init__(self, channels: int, img_channels: int, w_dim: int) -> None:
        super().__init__()
        self.affine = Dense(w_dim, channels, bias_init=1.0)
        self.weight = nn.Parameter(random_weights([4 * img_channels, channels, 1, 1], 1 / channels))
        self.bias = nn.Parameter(torch.zeros(4 * img_channels))

    def forward(self, x: Tensor) -> Tensor:
        """The picture, from features that have been given this layer's style."""
        return self.ops.inverse_haar(self.ops.pointwise(x, self.weight) + self.bias[:, None, None])


@persistent
class MobileStem(Layer):
    def __init__(self, channels: int, w_dim: int) -> None:
        super().__init__()
        self.const = nn.Parameter(random_weights([channels, 4, 4]))
        self.conv1 = MobileConv(channels, channels, w_dim, 4)

    def forward(self, w: Tensor, next_style: Tensor, noise_mode: str) -> Tensor:
        ops, layer = self.ops, self.conv1
        x = ops.modulate(self.const.expand(len(w), -1, -1, -1), layer.affine(w))
        x = ops.conv(x, ops.kernel(layer.weight, 1.0, x.dtype, False), 1, 1, False)
        return ops.restyle(x, next_style, layer.noise(len(w), noise_mode), layer.bias, _SLOPE)


@persistent
class MobileBlock(Layer):
    """Doubles the size. Whatever comes before it applies the style of `up`."""

    def __init__(self, in_channels: int, channels: int, w_dim: int, resolution: int) -> None:
        super().__init__()
        self.up = Dense(w_dim, in_channels, bias_init=1.0)
        self.conv0 = MobileConv(in_channels // 4, channels, w_dim, resolution)
        self.conv1 = MobileConv(channels, channels, w_dim, resolution)

    def forward(
        self, x: Tensor, ws: Tensor, next_style: Tensor, noise_mode: str, head: ToWavelets | None
    ) -> Tensor:
        """`ws` starts with those of conv0 and conv1. With a `head`, it returns the picture."""
        styles = [self.conv0.affine(ws[:, 0]), self.conv1.affine(ws[:, 1]), next_style]
        noises = [layer.noise(len(x), noise_mode) for layer in (self.conv0, self.conv1)]
        return self.ops.tiled(partial(self._layers, head), x, styles, noises)

    def _layers(
        self, head: ToWavelets | None, x: Tensor, styles: list[Tensor], noises: list[Tensor | None]
    ) -> Tensor:
        ops, first, second = self.ops, self.conv0, self.conv1
        x = ops.depthwise(ops.inverse_haar(x), first.depthwise, styles[0], None, None, _SLOPE)
        x = ops.pointwise(x, first.weight)
        x = ops.depthwise(x, second.depthwise, styles[1], noises[0], first.bias, _SLOPE)
        x = ops.pointwise(x, second.weight)
        x = ops.restyle(x, styles[2], noises[1], second.bias, _SLOPE)
        return x if head is None else head(x)


@persistent
class MobileSynthesis(SynthesisProtocol):
    """`channels` has each block's width. It ignores what the host's `--force-fp16` adds."""

    def __init__(
        self, w_dim: int, img_resolution: int, img_channels: int, channels: list[int], **_: Any
    ) -> None:
        super().__init__()
        self.w_dim, self.img_resolution, self.img_channels = w_dim, img_resolution, img_channels
        self.block_resolutions = [4 << level for level in range(len(channels))]
        if len(channels) < 2 or img_resolution != 2 * self.block_resolutions[-1]:
            raise ValueError(f"{len(channels)} blocks cannot make {img_resolution} px")
        if any(width % 4 for width in channels[:-1]):
            raise ValueError("a block's channels do not make four bands")
        # As its author counts them. A block's third, and the very last, are for pictures that only
        # distillation draws; but the last block's third is the style of the real one.
        self.num_ws = 3 * len(channels) - 1
        self.b4 = MobileStem(channels[0], w_dim)
        for level, size in enumerate(self.block_resolutions[1:]):
            block = MobileBlock(channels[level], channels[level + 1], w_dim, size)
            self.add_module(f"b{size}", block)
        self.torgb = ToWavelets(channels[-1], img_channels, w_dim)

    def _stages(self, ws: Tensor, noise_mode: str, force_fp32: bool) -> Iterator[Tensor]:
        """What each block after the first reads, and then the picture."""
        ws = ws.float()
        blocks = [getattr(self, f"b{size}") for size in self.block_resolutions[1:]]
        x = self.b4(ws[:, 0], blocks[0].up(ws[:, 1]), noise_mode)
        x = x if force_fp32 else x.to(self.b4.ops.dtype(x.device, False))
        for level, block in enumerate(blocks):
            yield x
            own = ws[:, 3 * level + 1 :]
            if block is blocks[-1]:
                yield block(x, own, self.torgb.affine(own[:, 2]), noise_mode, self.torgb)
            else:
                x = block(x, own, blocks[level + 1].up(own[:, 3]), noise_mode, None)

    def forward(self, ws: Tensor, noise_mode: str = "random", force_fp32: bool = False) -> Tensor:
        (img,) = deque(self._stages(ws, noise_mode, force_fp32), maxlen=1)
        return img.contiguous()

    def early_features(self, ws: Tensor) -> Iterator[Tensor]:
        stages = self._stages(ws, "const", False)
        return (next(stages) for _ in self.block_resolutions[1:])

    def block_flop(self) -> list[int]:
        return [
            sum(
                2 * weight.numel() * size**2
                for weight in getattr(self, f"b{size}").parameters()
                if weight.ndim == 4
            )
            for size in self.block_resolutions
        ]


@persistent
class MobileGenerator(Generator):
    synthesis_class = MobileSynthesis
