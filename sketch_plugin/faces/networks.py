"""The networks of the paper's supplement, scaled by size and width.

At 512 px and width 1 the layers have the supplement's shapes. Borders are padded with zeros, not
reflected: torch's reflection leaves the channels-last layout, which costs two copies a layer.
Other departures are noted where they are made.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.faces.layout import COMPONENTS, Layout, halvings
from torch_utils_ext.ops import fastest_dtype

FEATURE_CHANNELS = 32
TONES, WASH_CHANNELS = (3, 2, 4), 6
# Channels at full resolution, then after each halving. Small sizes leave off the last ones.
_EMBEDDING = (32, 32, 64, 128, 256, 512)
_MAPPING = (64, 64, 128, 256, 256, 512)
_SYNTHESIS, _SYNTHESIS_BLOCKS = (56, 112, 224, 448), 9
_DISCRIMINATOR, _SCALES = (64, 128, 256, 512, 512), 3
_SLOPE = 0.2


@dataclass(frozen=True)
class Architecture:
    layout: Layout
    width: float = 1.0
    """The share of the paper's channels."""
    code_size: int = 512

    def channels(self, full: Sequence[int]) -> list[int]:
        """In multiples of eight, which tensor cores need."""
        return [max(round(count * self.width / 8), 1) * 8 for count in full]

    def levels(self, full: Sequence[int]) -> list[int]:
        return self.channels(full[: halvings(self.layout.size) + 1])


def _block(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    conv.bias = None  # The norm would cancel it.
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.LeakyReLU(_SLOPE, True))


class Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (_block(nn.Conv2d(channels, channels, 3, 1, 1))[:2] for _ in range(2))
        super().__init__(*first, nn.ReLU(True), *second)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Encoder(nn.Module):
    def __init__(self, side: int, levels: Sequence[int], code_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for wide, narrow in pairwise([1, *levels[1:]]):
            self.layers.extend([_block(nn.Conv2d(wide, narrow, 4, 2, 1)), Residual(narrow)])
        self.linear = nn.Linear(levels[-1] * (side >> (len(levels) - 1)) ** 2, code_size)

    def forward(self, sketches: Tensor) -> Tensor:
        ink = (1 - sketches) / 2  # so that the padding is paper
        return self.linear(self.layers(ink).permute(0, 2, 3, 1).flatten(1))


class Decoder(nn.Module):
    def __init__(self, side: int, levels: Sequence[int], code_size: int, outputs: int) -> None:
        super().__init__()
        self.side = side >> (len(levels) - 1)
        self.linear = nn.Linear(code_size, levels[-1] * self.side**2)
        self.layers = nn.Sequential(Residual(levels[-1]))
        for deep, shallow in pairwise(reversed(levels)):
            self.layers.append(_block(nn.ConvTranspose2d(deep, shallow, 4, 2, 1)))
            self.layers.append(Residual(shallow))
        self.layers.append(nn.Conv2d(levels[0], outputs, 5, 1, 2))

    def forward(self, codes: Tensor) -> Tensor:
        seed = self.linear(codes).unflatten(1, (self.side, self.side, -1))
        return self.layers(seed.permute(0, 3, 1, 2))


@cache
def _streams(device: torch.device) -> list[torch.cuda.Stream]:
    return [torch.cuda.Stream(device) for _ in COMPONENTS]


def _side_by_side(networks: nn.ModuleList, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Each network on its input. In training on a GPU they overlap, as none can fill it alone."""
    device = inputs[0].device
    if device.type != "cuda" or not networks.training:
        return [network(x) for network, x in zip(networks, inputs, strict=True)]
    main, outputs = torch.cuda.current_stream(device), []
    for stream, network, x in zip(_streams(device), networks, inputs, strict=True):
        stream.wait_stream(main)
        x.record_stream(stream)
        with torch.cuda.stream(stream):
            outputs.append(network(x))
    for stream in _streams(device):
        main.wait_stream(stream)
    return outputs


class Encoders(nn.ModuleList):
    """Component embedding: sketches [N, 1, S, S] to float32 codes [N, 5, code size]."""

    def __init__(self, shape: Architecture) -> None:
        levels, self.layout = shape.levels(_EMBEDDING), shape.layout
        super().__init__(Encoder(at.side, levels, shape.code_size) for at in shape.layout.windows)

    def forward(self, sketches: Tensor) -> Tensor:
        return torch.stack(_side_by_side(self, self.layout.cut(sketches)), 1).float()


class Decoders(nn.ModuleList):
    """Codes to five of [N, outputs, side, side]."""

    def __init__(self, shape: Architecture, full: Sequence[int], outputs: int) -> None:
        levels, windows = shape.levels(full), shape.layout.windows
        super().__init__(Decoder(at.side, levels, shape.code_size, outputs) for at in windows)

    def forward(self, codes: Tensor) -> list[Tensor]:
        return _side_by_side(self, codes.unbind(1))


class InkDecoders(Decoders):
    """The auto-encoders' second halves. They draw ink as 1 on 0."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape, _EMBEDDING, 1)


def tones_of(photos: Tensor) -> Tensor:
    """[N, *TONES]: the mean colour of each quarter of the photo, beside the skin's in its middle.

    Lines say nothing of colour and light. Left to guess them, as in the paper, the generator
    spends its gradients on that noise, and gives every face the same skin. Told only of the whole,
    it would bleach a narrow face to make up for a dark background.
    """
    quarter = photos.shape[-1] // 4
    middle = photos[..., quarter:-quarter, quarter:-quarter]
    # Medians there: a mean would give away an open mouth, which only the lines should decide.
    skin = middle.unfold(2, quarter, quarter).unfold(3, quarter, quarter).flatten(4).median(4)[0]
    return torch.cat([F.avg_pool2d(photos, 2 * quarter), skin], 3)


def wash(tones: Tensor, size: int) -> Tensor:
    """[N, WASH_CHANNELS, size, size]."""
    washes = F.interpolate(torch.cat(tones.chunk(2, 3), 1), size, mode="bilinear")
    return washes.contiguous(memory_format=torch.channels_last)


class FeatureMapping(nn.Module):
    """Codes and `tones_of` a photo to one merged map [N, 32, S, S]."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self._layout = shape.layout
        self.decoders = Decoders(shape, _MAPPING, FEATURE_CHANNELS)
        self.tint = nn.Conv2d(WASH_CHANNELS, FEATURE_CHANNELS, 1)

    @torch.no_grad()
    def start_from(self, trained: InkDecoders) -> None:
        """Most weights are in the first layers, and the sketch decoders' already lay a code out."""
        for ours, theirs in zip(self.decoders, trained, strict=True):
            assert isinstance(ours, Decoder) and isinstance(theirs, Decoder)
            for name, weight in ours.linear.named_parameters():
                own = weight.unflatten(0, (ours.side**2, -1))
                learned = theirs.linear.get_parameter(name).unflatten(0, (ours.side**2, -1))
                own.copy_(learned[:, torch.arange(own.shape[1]) % learned.shape[1]])

    def forward(self, codes: Tensor, tones: Tensor) -> Tensor:
        return self._layout.paste(self.decoders(codes)) + self.tint(wash(tones, self._layout.size))


class Synthesis(nn.Module):
    """A map [N, inputs, S, S] to photos [N, 3, S, S] in [-1, 1]."""

    def __init__(self, shape: Architecture, inputs: int = FEATURE_CHANNELS) -> None:
        super().__init__()
        levels = shape.channels(_SYNTHESIS)
        self.first = _block(nn.Conv2d(inputs, levels[0], 7, 1, 3))
        self.downs = nn.ModuleList(_block(nn.Conv2d(a, b, 3, 2, 1)) for a, b in pairwise(levels))
        self.blocks = nn.Sequential(*(Residual(levels[-1]) for _ in range(_SYNTHESIS_BLOCKS)))
        self.ups = nn.ModuleList(
            _block(nn.ConvTranspose2d(a, b, 3, 2, 1, 1)) for a, b in pairwise(levels[::-1])
        )
        self.last = nn.Conv2d(levels[0], 3, 7, 1, 3)

    def forward(self, maps: Tensor) -> Tensor:
        # Skips, which the paper lacks: at 64 px its bottleneck has one pixel for an eye.
        skips = [self.first(maps)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = self.blocks(skips.pop())
        for up in self.ups:
            x = up(x) + skips.pop()
        return self.last(x).tanh()


class _DiscriminatorUnit(nn.Module):
    def __init__(self, conditions: int, levels: Sequence[int]) -> None:
        super().__init__()
        self.first = nn.Conv2d(conditions + 3, levels[0], 4, 2, 1)
        self.layers = nn.ModuleList(
            _block(nn.Conv2d(a, b, 4, 2, 1) if index < 2 else nn.Conv2d(a, b, 3, 1, 1))
            for index, (a, b) in enumerate(pairwise(levels))
        )
        self.layers.append(nn.Conv2d(levels[-1], 1, 3, 1, 1))

    def forward(self, condition: Tensor, photo_sets: Sequence[Tensor]) -> list[list[Tensor]]:
        # The first convolution is linear, so real and fake photos share the condition's part.
        weight = self.first.weight
        shared = F.conv2d(condition, weight[:, :-3], self.first.bias, 2, 1)
        results = []
        for photos in photo_sets:
            outputs = [F.leaky_relu(shared + F.conv2d(photos, weight[:, -3:], None, 2, 1), _SLOPE)]
            for layer in self.layers:
                outputs.append(layer(outputs[-1]))
            results.append(outputs)
        return results


class Discriminator(nn.ModuleList):
    def __init__(self, shape: Architecture, conditions: int = FEATURE_CHANNELS) -> None:
        levels = shape.channels(_DISCRIMINATOR)
        super().__init__(_DiscriminatorUnit(conditions, levels) for _ in range(_SCALES))

    def forward(self, condition: Tensor, *photo_sets: Tensor) -> list[list[list[Tensor]]]:
        """Every layer's output, by scale, set of photos and layer. The last holds the scores."""
        results, inputs = [], [condition, *photo_sets]
        for scale, unit in enumerate(self):
            inputs = [F.avg_pool2d(x, 2) for x in inputs] if scale else inputs
            results.append(unit(inputs[0], inputs[1:]))
        return results


@torch.no_grad()
def initialise(networks: Iterable[nn.Module]) -> None:
    """Starts each network shallow and smooth, from where it learns in minutes and not hours."""
    for layer in (layer for network in networks for layer in network.modules()):
        if isinstance(layer, Residual):
            nn.init.zeros_(list(layer.parameters())[-2])  # the last norm's scale
        elif isinstance(layer, nn.Conv2d):
            is_output, is_tint = layer.out_channels <= 3, layer.kernel_size == (1, 1)
            nn.init.normal_(layer.weight, 0, 0.002 if is_output else 0.5 if is_tint else 0.02)
        elif isinstance(layer, nn.ConvTranspose2d):
            # Bilinear enlarging, as independent weights would draw a chequerboard.
            taps = layer.weight.new_tensor({3: [2, 4, 2], 4: [1, 3, 3, 1]}[layer.kernel_size[0]])
            mixing = 0.005 * torch.randn_like(layer.weight[..., :1, :1])
            layer.weight.copy_(mixing * taps * taps[:, None])


def place_on(device: torch.device, networks: Iterable[nn.Module]) -> None:
    for network in networks:
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where it is fast. The cache of cast weights would go stale in a CUDA graph."""
    fast = fastest_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, fast, cache_enabled=False)


@torch.no_grad()
def in_batches(work: Callable[[Tensor], Tensor], inputs: Tensor, size: int) -> Tensor:
    """`work` on as many inputs at once as suit pictures of that size."""
    count = max((1 << 22 if inputs.is_cuda else 1 << 17) // size**2, 1)
    return torch.cat([work(batch) for batch in inputs.split(count)])
