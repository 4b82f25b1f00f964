"""MobileStyleGAN (Sergei Belousov, 2021): StyleGAN2's mapping before a synthesis of depthwise
convolutions that works on Haar wavelets.

Pickles embed this file after `networks.py`, so the same rules hold: torch 1.7 and Python 3.7.
Every gain, and the demodulation, which does not depend on the style here, is part of a weight.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_utils_ext.networks import Dense, Generator, Layer, SynthesisProtocol, persistent


def inverse_haar(x: Tensor) -> Tensor:
    """[N, 4C, S, S] to [N, C, 2S, 2S]. The C low bands come first, then three for each channel."""
    channels = x.shape[1] // 4
    low = x[:, :channels]
    down, across, both = (x[:, channels + band :: 3] for band in range(3))
    top, bottom, top_slope, bottom_slope = low + down, low - down, across + both, across - both
    corners = [top + top_slope, top - top_slope, bottom + bottom_slope, bottom - bottom_slope]
    return F.pixel_shuffle(torch.stack(corners, 2).flatten(1, 2) / 2, 2)


@persistent
class MobileConv(Layer):
    """A style, a 3x3 convolution, noise and the activation. Unless `separable` is off, that
    convolution is a depthwise one followed by a pointwise one."""

    noise_const: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, w_dim: int, resolution: int, separable: bool
    ) -> None:
        super().__init__()
        self.resolution, self.separable = resolution, separable
        self.activation, self.conv_clamp = "lrelu", None
        self.affine = Dense(w_dim, in_channels, bias_init=1.0)
        if separable:
            self.depthwise = nn.Parameter(torch.empty(in_channels, 1, 3, 3))
        size = 1 if separable else 3
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels, size, size))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.noise_strength = nn.Parameter(torch.zeros([]))
        self.register_buffer("noise_const", torch.zeros(resolution, resolution))

    def forward(self, x: Tensor, w: Tensor, noise_mode: str) -> Tensor:
        ops = self.ops
        x = ops.modulate(x, self.affine(w))
        if self.separable:
            taps = ops.kernel(self.depthwise, 1.0, x.dtype, False)
            x = F.conv2d(x, taps, None, 1, 1, groups=len(taps))
        kernel = ops.kernel(self.weight, 1.0, x.dtype, False)
        x = ops.conv(x, kernel, 1, kernel.shape[-1] // 2, False)
        noise = None
        if noise_mode != "none":
            noise = self.noise_const[None, None]
            if noise_mode == "random":
                noise = torch.randn([len(x), 1, *x.shape[2:]], device=x.device)
            noise = noise * self.noise_strength
        return ops.bias_act(x, None, noise, self.bias, 0.2, 1.0, None)


@persistent
class MobileBlock(Layer):
    def __init__(self, in_channels: int, channels: int, w_dim: int, resolution: int) -> None:
        super().__init__()
        self.resolution = resolution
        if resolution == 4:
            self.const = nn.Parameter(torch.empty(channels, 4, 4))
        else:
            self.up = Dense(w_dim, in_channels, bias_init=1.0)
            self.conv0 = MobileConv(in_channels // 4, channels, w_dim, resolution, True)
        self.conv1 = MobileConv(channels, channels, w_dim, resolution, resolution > 4)


@persistent
class ToWavelets(nn.Module):
    def __init__(self, channels: int, img_channels: int, w_dim: int) -> None:
        super().__init__()
        self.affine = Dense(w_dim, channels, bias_init=1.0)
        self.weight = nn.Parameter(torch.empty(4 * img_channels, channels, 1, 1))
        self.bias = nn.Parameter(torch.zeros(4 * img_channels))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        kernels = self.affine(w)[:, :, None] * self.weight.flatten(1).t()
        bands = torch.bmm(x.flatten(2).transpose(1, 2), kernels.to(x.dtype)) + self.bias
        return bands.view(len(x), x.shape[2], x.shape[3], -1).permute(0, 3, 1, 2)


@persistent
class MobileSynthesis(SynthesisProtocol):
    b4: MobileBlock

    def __init__(
        self, w_dim: int, img_resolution: int, img_channels: int, channels: list[int], **_: Any
    ) -> None:
        super().__init__()
        self.w_dim, self.img_resolution, self.img_channels = w_dim, img_resolution, img_channels
        self.block_resolutions = [4 << level for level in range(len(channels))]
        # As its author counts them: three for each block, of which only the last uses its third.
        self.num_ws = 3 * len(channels) - 1
        for level, size in enumerate(self.block_resolutions):
            block = MobileBlock(channels[level - 1], channels[level], w_dim, size)
            self.add_module(f"b{size}", block)
        self.torgb = ToWavelets(channels[-1], img_channels, w_dim)

    def _stages(self, ws: Tensor, noise_mode: str, force_fp32: bool) -> Iterator[Tensor]:
        """What each block after the first reads, and then what the last one makes."""
        ws = ws.float()
        x = self.b4.conv1(self.b4.const.expand(len(ws), -1, -1, -1), ws[:, 0], noise_mode)
        for level, size in enumerate(self.block_resolutions[1:]):
            block, first = getattr(self, f"b{size}"), 3 * level + 1
            x = x if force_fp32 else x.to(block.ops.dtype(x.device, False))
            x = block.ops.modulate(x, block.up(ws[:, first]))
            yield x
            x = block.conv0(inverse_haar(x), ws[:, first], noise_mode)
            x = block.conv1(x, ws[:, first + 1], noise_mode)
        yield x

    def forward(self, ws: Tensor, noise_mode: str = "random", force_fp32: bool = False) -> Tensor:
        (x,) = deque(self._stages(ws, noise_mode, force_fp32), maxlen=1)
        return inverse_haar(self.torgb(x, ws[:, -2].float())).contiguous()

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
