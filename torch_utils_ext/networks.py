"""StyleGAN2's generator and discriminator, under the tensor names of stylegan2-ada-pytorch.

Pickles embed this file and the host executes it where the plugin is absent. So it stands alone:
it needs torch 1.7 or later, is valid Python 3.7, and imports nothing else but the standard library.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Name: (slope below zero, gain).
ACTIVATIONS = {"linear": (1.0, 1.0), "relu": (0.0, math.sqrt(2)), "lrelu": (0.2, math.sqrt(2))}
ARCHITECTURES = ("orig", "skip", "resnet")
BRANCH_GAIN = math.sqrt(0.5)

Class = TypeVar("Class")


def persistent(cls: Class) -> Class:
    """When the host runs this file from a pickle, layers that it builds must pickle again."""
    if not __name__.startswith("_imported_module_"):
        return cls
    return sys.modules["torch_utils.persistence"].persistent_class(cls)


class Ops:
    """Every heavy operation of the networks, in plain PyTorch: the twins of the fused kernels."""

    def dtype(self, device: torch.device, use_fp16: bool) -> torch.dtype:
        """The working precision of a block above 4x4."""
        return torch.float16 if use_fp16 and device.type == "cuda" else torch.float32

    def kernel(self, weight: Tensor, gain: float, dtype: torch.dtype, transposed: bool) -> Tensor:
        """A stored [out, in, k, k] weight, made ready for `conv`."""
        return ((weight.transpose(0, 1) if transposed else weight) * gain).to(dtype)

    def energy(self, weight: Tensor) -> Tensor:
        """[in, out] sums of squares over the kernel's taps."""
        return weight.square().sum([2, 3]).t()

    def conv(self, x: Tensor, kernel: Tensor, stride: int, pad: int, transposed: bool) -> Tensor:
        return (F.conv_transpose2d if transposed else F.conv2d)(x, kernel, None, stride, pad)

    def modulate(self, x: Tensor, scale: Tensor) -> Tensor:
        """[N, C, H, W] times [N, C]."""
        return x * scale.to(x.dtype)[:, :, None, None]

    def bias_act(
        self,
        x: Tensor,
        scale: Tensor | None,
        noise: Tensor | None,
        bias: Tensor | None,
        slope: float,
        gain: float,
        clamp: float | None,
    ) -> Tensor:
        """clamp(leaky_relu(x * scale [N, C] + noise [N or 1, 1, H, W] + bias [C]) * gain)."""
        if scale is not None:
            x = Ops.modulate(self, x, scale)
        if noise is not None:
            x = x + noise.to(x.dtype)
        if bias is not None:
            x = x + bias.to(x.dtype)[:, None, None]
        x = F.leaky_relu(x, slope) * gain
        return x if clamp is None else x.clamp(-clamp, clamp)

    def fir(self, x: Tensor, taps: Tensor, up: int, down: int, pad: int, gain: float) -> Tensor:
        """Put up - 1 zeros between pixels, pad each side, convolve, keep every `down`th pixel."""
        channels, width = x.shape[1], taps.shape[0]
        kernel = (taps * gain).to(x.dtype).expand(channels, 1, -1, -1)
        if up == 1:
            return F.conv2d(x, kernel.flip([2, 3]), None, down, pad, groups=channels)
        x = F.conv_transpose2d(x, kernel, None, up, width - 1 - pad, groups=channels)
        return x[:, :, ::down, ::down]

    def between(
        self,
        x: Tensor,
        taps: Tensor,
        scale: Tensor,
        noise: Tensor | None,
        bias: Tensor,
        next_scale: Tensor,
        slope: float,
        gain: float,
        clamp: float | None,
    ) -> Tensor:
        """From a block's upsampling convolution to its second one."""
        x = self.bias_act(self.fir(x, taps, 1, 1, 1, 4.0), scale, noise, bias, slope, gain, clamp)
        return self.modulate(x, next_scale)

    def inverse_haar(self, x: Tensor) -> Tensor:
        """[N, 4C, H, W] to [N, C, 2H, 2W]. C low bands come first, then three for each channel."""
        samples, bands, rows, columns = x.shape
        low, details = (x / 2).split([bands // 4, bands - bands // 4], 1)
        down, across, both = details.reshape(samples, bands // 4, 3, rows, columns).unbind(2)
        top, bottom, top_slope, bottom_slope = low + down, low - down, across + both, across - both
        corners = [top + top_slope, top - top_slope, bottom + bottom_slope, bottom - bottom_slope]
        return F.pixel_shuffle(torch.stack(corners, 2).flatten(1, 2), 2)

    def restyle(
        self, x: Tensor, scale: Tensor, noise: Tensor | None, bias: Tensor, slope: float
    ) -> Tensor:
        """leaky_relu(x + noise + bias) * scale."""
        return self.modulate(self.bias_act(x, None, noise, bias, slope, 1.0, None), scale)

    def depthwise(
        self,
        x: Tensor,
        weight: Tensor,
        scale: Tensor,
        noise: Tensor | None,
        bias: Tensor | None,
        slope: float,
    ) -> Tensor:
        """`restyle`, or with no bias only `modulate`, and then a 3x3 filter for each channel."""
        x = self.modulate(x, scale) if bias is None else self.restyle(x, scale, noise, bias, slope)
        return F.conv2d(x, self.kernel(weight, 1.0, x.dtype, False), None, 1, 1, groups=len(weight))

    def pointwise(self, x: Tensor, weight: Tensor) -> Tensor:
        return self.conv(x, self.kernel(weight, 1.0, x.dtype, False), 1, 0, False)

    def tiled(
        self,
        block: Callable[..., Tensor],
        x: Tensor,
        styles: list[Tensor],
        noises: list[Tensor | None],
    ) -> Tensor:
        """Runs a block whose output depends on no rows of `x` but its own and the next on either
        side, and whose noises are of twice the size of `x`."""
        return block(x, styles, noises)


class Layer(nn.Module):
    # The plugin shadows this on an instance to hand it the fused ops.
    ops = Ops()


def _add_filter(module: nn.Module) -> None:
    taps = [[a * b / 64 for a in (1, 3, 3, 1)] for b in (1, 3, 3, 1)]
    module.register_buffer("resample_filter", torch.tensor(taps))


def random_weights(shape: list[int], deviation: float = 1.0) -> Tensor:
    """Networks about to be loaded are built on the meta device, where any arithmetic would import
    a second's worth of torch's compiler."""
    values = torch.empty(shape)
    return values if values.device.type == "meta" else values.normal_(0, deviation)


def layer_noise(constant: Tensor, strength: Tensor, samples: int, mode: str) -> Tensor | None:
    """[samples or 1, 1, H, W], from a layer's constant noise [H, W]."""
    if mode == "none":
        return None
    if mode == "const":
        return constant[None, None] * strength
    if mode != "random":
        raise ValueError(f"noise_mode is const, random or none, not {mode!r}")
    return torch.randn([samples, 1, *constant.shape], device=constant.device) * strength


def _normalize(x: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def _resolutions(img_resolution: int) -> list[int]:
    return [2**level for level in range(2, int(math.log2(img_resolution)) + 1)]


def _uses_fp16(resolution: int, img_resolution: int, num_fp16_res: int) -> bool:
    return resolution > 4 and resolution * 2**num_fp16_res > img_resolution


@persistent
class Dense(nn.Module):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        activation: str = "linear",
        lr_multiplier: float = 1.0,
        bias_init: float = 0.0,
    ) -> None:
        super().__init__()
        self.activation = activation
        self.weight = nn.Parameter(random_weights([out_features, in_features], 1 / lr_multiplier))
        self.bias = nn.Parameter(torch.full([out_features], bias_init))
        self.weight_gain = lr_multiplier / math.sqrt(in_features)
        self.bias_gain = lr_multiplier

    def forward(self, x: Tensor) -> Tensor:
        # A positive gain commutes with the activation, so the product can carry it.
        slope, gain = ACTIVATIONS[self.activation]
        alpha, beta = self.weight_gain * gain, self.bias_gain * gain
        x = torch.addmm(self.bias, x, self.weight.t(), beta=beta, alpha=alpha)
        return x if slope == 1 else F.leaky_relu(x, slope)


@persistent
class Mapping(nn.Module):
    """Latent and label to w. The discriminator's has no latent, and `num_ws` None."""

    w_avg: Tensor

    def __init__(
        self,
        z_dim: int,
        c_dim: int,
        w_dim: int,
        num_ws: int | None,
        num_layers: int = 8,
        embed_features: int | None = None,
        layer_features: int | None = None,
        activation: str = "lrelu",
        lr_multiplier: float = 0.01,
    ) -> None:
        super().__init__()
        self.z_dim, self.c_dim, self.w_dim = z_dim, c_dim, w_dim
        self.num_ws, self.num_layers = num_ws, num_layers
        embed_features = (embed_features or w_dim) if c_dim else 0
        if c_dim:
            self.embed = Dense(c_dim, embed_features)
        widths = [z_dim + embed_features] + [layer_features or w_dim] * (num_layers - 1) + [w_dim]
        for i in range(num_layers):
            self.add_module(f"fc{i}", Dense(widths[i], widths[i + 1], activation, lr_multiplier))
        if num_ws is not None:
            self.register_buffer("w_avg", torch.zeros(w_dim))

    def w(self, z: Tensor | None, c: Tensor | None) -> Tensor:
        """[N, w_dim], untruncated."""
        parts = []
        if self.z_dim and z is not None:
            parts.append(_normalize(z.float()))
        if self.c_dim:
            if c is None:
                raise ValueError("a conditional network needs labels")
            parts.append(_normalize(self.embed(c.float())))
        x = torch.cat(parts, 1)
        for i in range(self.num_layers):
            x = getattr(self, f"fc{i}")(x)
        return x

    def forward(
        self,
        z: Tensor | None,
        c: Tensor | None,
        truncation_psi: float = 1.0,
        truncation_cutoff: int | None = None,
    ) -> Tensor:
        w = self.w(z, c)
        if self.num_ws is None:
            return w
        ws = w[:, None].repeat(1, self.num_ws, 1)
        if truncation_psi != 1:
            ws[:, :truncation_cutoff] = (self.w_avg + (w - self.w_avg) * truncation_psi)[:, None]
        return ws


class Activated(Layer):
    """What plain and modulated convolutions share: weights, a filter and the activation."""

    resample_filter: Tensor

    def __init__(self, shape: list[int], bias: bool, activation: str, clamp: float | None) -> None:
        super().__init__()
        self.activation, self.conv_clamp = activation, clamp
        self.weight = nn.Parameter(random_weights(shape))
        self.bias = nn.Parameter(torch.zeros(shape[0])) if bias else None
        _add_filter(self)

    def curve(self, gain: float = 1.0) -> tuple[float, float, float | None]:
        """The activation's slope, gain and clamp."""
        slope, own_gain = ACTIVATIONS[self.activation]
        return slope, own_gain * gain, None if self.conv_clamp is None else self.conv_clamp * gain


@persistent
class Conv(Activated):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        size: int,
        activation: str,
        conv_clamp: float | None,
        down: int = 1,
    ) -> None:
        super().__init__([out_channels, in_channels, size, size], True, activation, conv_clamp)
        self.down = down
        self.weight_gain = 1 / math.sqrt(in_channels * size * size)

    def forward(self, x: Tensor, gain: float = 1.0) -> Tensor:
        kernel = self.ops.kernel(self.weight, self.weight_gain, x.dtype, False)
        pad = kernel.shape[-1] // 2
        if self.down == 2:
            x, pad = self.ops.fir(x, self.resample_filter, 1, 1, pad + 1, 1.0), 0
        x = self.ops.conv(x, kernel, self.down, pad, False)
        return self.ops.bias_act(x, None, None, self.bias, *self.curve(gain))


@persistent
class Shortcut(Activated):
    """A residual block's 1x1 branch. The convolution runs at the lower of the two sizes."""

    def __init__(self, in_channels: int, out_channels: int, up: bool) -> None:
        super().__init__([out_channels, in_channels, 1, 1], False, "linear", None)
        self.upsamples = up
        self.weight_gain = 1 / math.sqrt(in_channels)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.ops.kernel(self.weight, self.weight_gain * BRANCH_GAIN, x.dtype, False)
        if self.upsamples:
            x = self.ops.conv(x, kernel, 1, 0, False)
            return self.ops.fir(x, self.resample_filter, 2, 1, 2, 4.0)
        x = self.ops.fir(x, self.resample_filter, 1, 2, 1, 1.0)
        return self.ops.conv(x, kernel, 1, 0, False)


@persistent
class ModulatedConv(Activated):
    """Scales activations, not weights: one dense convolution serves the whole batch, and the
    gradient reaches w without a gradient for the weights. Its block runs it, since the steps of
    two of them fuse."""

    noise_const: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        w_dim: int,
        resolution: int,
        up: int = 1,
        use_noise: bool = True,
        activation: str = "lrelu",
        conv_clamp: float | None = None,
    ) -> None:
        super().__init__([out_channels, in_channels, 3, 3], True, activation, conv_clamp)
        self.resolution, self.up, self.use_noise = resolution, up, use_noise
        self.affine = Dense(w_dim, in_channels, bias_init=1.0)
        if use_noise:
            self.register_buffer("noise_const", random_weights([resolution, resolution]))
            self.noise_strength = nn.Parameter(torch.zeros([]))

    def factors(self, w: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        """The scale of the input, the kernel, and the scale of the output."""
        style = self.affine(w)
        scale = (style.square() @ self.ops.energy(self.weight) + 1e-8).rsqrt()
        shrink = 1.0
        if dtype == torch.float16:
            # Bring both factors down to about 1 against overflow; `scale` undoes it in float32.
            shrink = 1 / self.weight[0].numel()
            peak = style.detach().abs().max(1, keepdim=True)[0] + 1e-8
            style, scale = style / peak, scale * peak / shrink
        return style, self.ops.kernel(self.weight, shrink, dtype, self.up == 2), scale

    def noise(self, x: Tensor, mode: str) -> Tensor | None:
        if not self.use_noise:
            return None
        return layer_noise(self.noise_const, self.noise_strength, len(x), mode)


@persistent
class ToRGB(nn.Module):
    def __init__(self, channels: int, img_channels: int, w_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.conv_clamp = clamp
        self.affine = Dense(w_dim, channels, bias_init=1.0)
        self.weight = nn.Parameter(random_weights([img_channels, channels, 1, 1]))
        self.bias = nn.Parameter(torch.zeros(img_channels))
        self.weight_gain = 1 / math.sqrt(channels)

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        # With so few outputs, modulating the weights is far cheaper than modulating x.
        kernels = self.affine(w)[:, :, None] * (self.weight.flatten(1).t() * self.weight_gain)
        # A GPU's matrix units need rows of whole 16-byte words.
        kernels = F.pad(kernels.to(x.dtype), [0, -len(self.bias) % 8 if x.is_cuda else 0])
        pixels = torch.bmm(x.flatten(2).transpose(1, 2), kernels)[..., : len(self.bias)] + self.bias
        if self.conv_clamp is not None:
            pixels = pixels.clamp(-self.conv_clamp, self.conv_clamp)
        return pixels.view(x.shape[0], x.shape[2], x.shape[3], -1).permute(0, 3, 1, 2)


class Block(Layer):
    resample_filter: Tensor

    def __init__(self, resolution: int, architecture: str, use_fp16: bool) -> None:
        super().__init__()
        self.resolution, self.architecture, self.use_fp16 = resolution, architecture, use_fp16
        _add_filter(self)

    def cast(self, x: Tensor, force_fp32: bool) -> Tensor:
        if force_fp32 or self.resolution == 4:
            return x.float()
        return x.to(self.ops.dtype(x.device, self.use_fp16))


@persistent
class SynthesisBlock(Block):
    def __init__(
        self,
        in_channels: int,
        channels: int,
        w_dim: int,
        resolution: int,
        img_channels: int,
        is_last: bool,
        use_fp16: bool,
        architecture: str = "skip",
        conv_clamp: float | None = None,
        **layer_kwargs: Any,
    ) -> None:
        super().__init__(resolution, architecture, use_fp16)
        layer_kwargs.update(w_dim=w_dim, resolution=resolution, conv_clamp=conv_clamp)
        if resolution == 4:
            self.const = nn.Parameter(random_weights([channels, 4, 4]))
        else:
            self.conv0 = ModulatedConv(in_channels, channels, up=2, **layer_kwargs)
        self.conv1 = ModulatedConv(channels, channels, **layer_kwargs)
        self.paints = is_last or architecture == "skip"
        if self.paints:
            self.torgb = ToRGB(channels, img_channels, w_dim, conv_clamp)
        if resolution > 4 and architecture == "resnet":
            self.skip = Shortcut(in_channels, channels, up=True)

    def _enlarged(self, x: Tensor, w: Tensor, next_style: Tensor, noise_mode: str) -> Tensor:
        first = self.conv0
        style, kernel, scale = first.factors(w, x.dtype)
        x = self.ops.conv(self.ops.modulate(x, style), kernel, 2, 0, True)
        noise = first.noise(x, noise_mode)
        assert first.bias is not None
        return self.ops.between(
            x, first.resample_filter, scale, noise, first.bias, next_style, *first.curve()
        )

    def forward(
        self, x: Tensor, img: Tensor | None, ws: list[Tensor], noise_mode: str, force_fp32: bool
    ) -> tuple[Tensor, Tensor | None]:
        """`ws` ends with the w of conv1 and that of torgb, after conv0's if there is one."""
        x = self.cast(x, force_fp32)
        ops, second = self.ops, self.conv1
        style, kernel, scale = second.factors(ws[-2], x.dtype)
        inner = (
            ops.modulate(x, style)
            if self.resolution == 4
            else self._enlarged(x, ws[-3], style, noise_mode)
        )
        inner = ops.conv(inner, kernel, 1, 1, False)
        branches = self.resolution > 4 and self.architecture == "resnet"
        curve = second.curve(BRANCH_GAIN if branches else 1.0)
        inner = ops.bias_act(inner, scale, second.noise(x, noise_mode), second.bias, *curve)
        x = self.skip(x) + inner if branches else inner
        if not self.paints:
            return x, None
        painted = self.torgb(x, ws[-1])
        if img is None:
            return x, painted
        return x, self.ops.fir(img, self.resample_filter, 2, 1, 2, 4.0) + painted


class SynthesisProtocol(nn.Module):
    """All that methods and tools know of a synthesis network, whatever its architecture."""

    w_dim: int
    num_ws: int
    img_resolution: int
    img_channels: int

    def forward(self, ws: Tensor, noise_mode: str = "random", force_fp32: bool = False) -> Tensor:
        """[N, num_ws, w_dim] to float32 images in about [-1, 1]."""
        raise NotImplementedError

    def early_features(self, ws: Tensor) -> Iterator[Tensor]:
        """[N, C, S, S] after each block but the last, with the constant noise, and times the
        style with which the next block reads them. A block runs only once it is asked for."""
        raise NotImplementedError

    def block_flop(self) -> list[int]:
        """The arithmetic in each block's convolutions, for one picture."""
        raise NotImplementedError


@persistent
class Synthesis(SynthesisProtocol):
    b4: SynthesisBlock

    def __init__(
        self,
        w_dim: int,
        img_resolution: int,
        img_channels: int,
        channel_base: int = 32768,
        channel_max: int = 512,
        num_fp16_res: int = 0,
        **block_kwargs: Any,
    ) -> None:
        super().__init__()
        self.w_dim, self.img_resolution, self.img_channels = w_dim, img_resolution, img_channels
        self.block_resolutions = _resolutions(img_resolution)
        self.num_ws = 2 * len(self.block_resolutions)
        for size in self.block_resolutions:
            block = SynthesisBlock(
                min(channel_base // (size // 2), channel_max),
                min(channel_base // size, channel_max),
                w_dim,
                size,
                img_channels,
                size == img_resolution,
                _uses_fp16(size, img_resolution, num_fp16_res),
                **block_kwargs,
            )
            self.add_module(f"b{size}", block)

    def _stages(
        self, ws: Tensor, noise_mode: str, force_fp32: bool
    ) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Each block's features, and the picture so far if there is one."""
        layer_ws = list(ws.float().unbind(1))
        x, img = self.b4.const.expand(ws.shape[0], -1, -1, -1), None
        for level, size in enumerate(self.block_resolutions):
            block = getattr(self, f"b{size}")
            x, img = block(x, img, layer_ws[: 2 * level + 2], noise_mode, force_fp32)
            yield x, img

    def forward(self, ws: Tensor, noise_mode: str = "random", force_fp32: bool = False) -> Tensor:
        ((_, img),) = deque(self._stages(ws, noise_mode, force_fp32), maxlen=1)
        assert img is not None
        return img.contiguous()

    def early_features(self, ws: Tensor) -> Iterator[Tensor]:
        stages = self._stages(ws, "const", False)
        for level, size in enumerate(self.block_resolutions[1:]):
            x, img = next(stages)
            reader = getattr(self, f"b{size}").conv0
            style = reader.affine(ws[:, 2 * level + 1].float())
            # That layer demodulates, so the style's length has no effect on the picture.
            x = reader.ops.modulate(x, _normalize(style))
            yield x if img is None else torch.cat([x, img.to(x.dtype)], 1)

    def block_flop(self) -> list[int]:
        return [
            sum(
                2 * layer.weight.numel() * (layer.resolution // layer.up) ** 2
                for layer in block.children()
                if isinstance(layer, ModulatedConv)
            )
            for block in self.children()
        ]


@persistent
class Generator(nn.Module):
    """A mapping network and a synthesis network. Another architecture swaps the second."""

    synthesis_class: type[SynthesisProtocol] = Synthesis

    def __init__(
        self,
        z_dim: int,
        c_dim: int,
        w_dim: int,
        img_resolution: int,
        img_channels: int,
        mapping_kwargs: dict[str, Any] | None = None,
        synthesis_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.z_dim, self.c_dim, self.w_dim = z_dim, c_dim, w_dim
        self.img_resolution, self.img_channels = img_resolution, img_channels
        shape = (w_dim, img_resolution, img_channels)
        self.synthesis = self.synthesis_class(*shape, **(synthesis_kwargs or {}))
        self.num_ws = self.synthesis.num_ws
        self.mapping = Mapping(z_dim, c_dim, w_dim, self.num_ws, **(mapping_kwargs or {}))

    def forward(
        self,
        z: Tensor,
        c: Tensor | None,
        truncation_psi: float = 1.0,
        truncation_cutoff: int | None = None,
        **synthesis_kwargs: Any,
    ) -> Tensor:
        ws = self.mapping(z, c, truncation_psi, truncation_cutoff)
        return self.synthesis(ws, **synthesis_kwargs)


@persistent
class DiscriminatorBlock(Block):
    def __init__(
        self,
        channels: int,
        out_channels: int,
        resolution: int,
        img_channels: int,
        is_first: bool,
        use_fp16: bool,
        architecture: str,
        conv_clamp: float | None,
        activation: str = "lrelu",
    ) -> None:
        super().__init__(resolution, architecture, use_fp16)
        # Layers are registered from the input side, the order in which `--freezed` counts them.
        self.reads_image = is_first or architecture == "skip"
        if self.reads_image:
            self.fromrgb = Conv(img_channels, channels, 1, activation, conv_clamp)
        self.conv0 = Conv(channels, channels, 3, activation, conv_clamp)
        self.conv1 = Conv(channels, out_channels, 3, activation, conv_clamp, down=2)
        if architecture == "resnet":
            self.skip = Shortcut(channels, out_channels, up=False)

    def forward(self, x: Tensor | None, img: Tensor, force_fp32: bool) -> tuple[Tensor, Tensor]:
        if self.reads_image:
            read = self.fromrgb(self.cast(img, force_fp32))
            x = read if x is None else x + read
        assert x is not None
        x = self.cast(x, force_fp32)
        if self.architecture == "resnet":
            return self.skip(x) + self.conv1(self.conv0(x), BRANCH_GAIN), img
        if self.architecture == "skip":
            img = self.ops.fir(img, self.resample_filter, 1, 2, 1, 1.0)
        return self.conv1(self.conv0(x)), img


@persistent
class MinibatchStd(nn.Module):
    """Appends each group's spread. Where the batch does not divide, some groups are larger."""

    def __init__(self, group_size: int | None, num_channels: int) -> None:
        super().__init__()
        self.group_size, self.num_channels = group_size, num_channels

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        group = torch.arange(batch, device=x.device) % max(batch // (self.group_size or batch), 1)
        together = (group[:, None] == group[None, :]).to(x.dtype)
        average = together / together.sum(1, keepdim=True)
        flat = x.flatten(1)
        spread = (average @ (flat - average @ flat).square() + 1e-8).sqrt()
        spread = spread.view(batch, self.num_channels, -1).mean(2)
        return torch.cat([x, spread[:, :, None, None].expand(-1, -1, height, width)], 1)


@persistent
class DiscriminatorHead(nn.Module):
    def __init__(
        self,
        channels: int,
        outputs: int,
        img_channels: int,
        architecture: str,
        conv_clamp: float | None,
        mbstd_group_size: int | None = 4,
        mbstd_num_channels: int = 1,
        activation: str = "lrelu",
    ) -> None:
        super().__init__()
        self.architecture = architecture
        if architecture == "skip":
            self.fromrgb = Conv(img_channels, channels, 1, activation, None)
        spread = MinibatchStd(mbstd_group_size, mbstd_num_channels)
        self.mbstd = spread if mbstd_num_channels else None
        self.conv = Conv(channels + mbstd_num_channels, channels, 3, activation, conv_clamp)
        self.fc = Dense(channels * 16, channels, activation)
        self.out = Dense(channels, outputs)

    def forward(self, x: Tensor, img: Tensor) -> Tensor:
        x = x.float()
        if self.architecture == "skip":
            x = x + self.fromrgb(img.float())
        if self.mbstd is not None:
            x = self.mbstd(x)
        return self.out(self.fc(self.conv(x).flatten(1)))


@persistent
class Discriminator(nn.Module):
    def __init__(
        self,
        c_dim: int,
        img_resolution: int,
        img_channels: int,
        architecture: str = "resnet",
        channel_base: int = 32768,
        channel_max: int = 512,
        num_fp16_res: int = 0,
        conv_clamp: float | None = None,
        cmap_dim: int | None = None,
        block_kwargs: dict[str, Any] | None = None,
        mapping_kwargs: dict[str, Any] | None = None,
        epilogue_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.c_dim, self.img_resolution, self.img_channels = c_dim, img_resolution, img_channels
        self.block_resolutions = _resolutions(img_resolution)[:0:-1]
        for size in self.block_resolutions:
            block = DiscriminatorBlock(
                min(channel_base // size, channel_max),
                min(channel_base // (size // 2), channel_max),
                size,
                img_channels,
                size == img_resolution,
                _uses_fp16(size, img_resolution, num_fp16_res),
                architecture,
                conv_clamp,
                **(block_kwargs or {}),
            )
            self.add_module(f"b{size}", block)
        channels = min(channel_base // 4, channel_max)
        outputs = (cmap_dim or channels) if c_dim else 1
        if c_dim:
            self.mapping = Mapping(0, c_dim, outputs, None, **(mapping_kwargs or {}))
        self.b4 = DiscriminatorHead(
            channels, outputs, img_channels, architecture, conv_clamp, **(epilogue_kwargs or {})
        )

    def forward(self, img: Tensor, c: Tensor | None, force_fp32: bool = False) -> Tensor:
        """[N, 1] logits, high for real."""
        x = None
        for size in self.block_resolutions:
            x, img = getattr(self, f"b{size}")(x, img, force_fp32)
        out = self.b4(x, img)
        if self.c_dim:
            out = (out * self.mapping(None, c)).sum(1, keepdim=True) / math.sqrt(out.shape[1])
        return out
