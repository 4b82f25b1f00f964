"""Works out a network's constructor arguments from its tensors and a few settings.

The arguments that a pickle records will not do: they omit defaults, and those differ among forks.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from torch_utils_ext.networks import ACTIVATIONS
from torch_utils_ext.pickles.errors import PickleError
from torch_utils_ext.pickles.limits import MAX_RESOLUTION, check_limit
from torch_utils_ext.pickles.records import Record

Weights = Mapping[str, Tensor]
"""One network's tensors, under the host's names."""


@dataclass(frozen=True)
class Settings:
    """All that a network's tensors do not tell about what it computes."""

    activation: str = "lrelu"
    mapping_activation: str = "lrelu"
    head_activation: str = "lrelu"
    lr_multiplier: float = 0.01
    conv_clamp: float | None = None
    num_fp16_res: int = 0
    mbstd_group_size: int | None = 4

    def __post_init__(self) -> None:
        for name in (self.activation, self.mapping_activation, self.head_activation):
            if name not in ACTIVATIONS:
                known = ", ".join(ACTIVATIONS)
                raise PickleError(f"uses the activation {name!r:.40}; supported are {known}")
        for name, kind, least, most in (
            ("lr_multiplier", int | float, 1e-9, 1e9),
            ("conv_clamp", int | float | None, 0, 1e30),
            ("num_fp16_res", int, 0, 99),
            ("mbstd_group_size", int | None, 0, 1e9),
        ):
            value = getattr(self, name)
            if not isinstance(value, kind) or not least <= (value or 0) <= most:
                raise PickleError(f"gives {name} the impossible value {value!r:.40}")

    @classmethod
    def of(cls, network: Record) -> "Settings":
        layers = {prefix.removesuffix("."): layer.state for prefix, layer in network.modules()}
        conv = layers.get("synthesis.b4.conv1") or layers["b8.conv0"]
        dense = layers.get("mapping.fc0", {"activation": "lrelu", "bias_gain": 0.01})
        return cls(
            activation=conv["activation"],
            mapping_activation=dense["activation"],
            head_activation=layers.get("b4.conv", conv)["activation"],
            lr_multiplier=dense["bias_gain"],
            conv_clamp=conv["conv_clamp"],
            num_fp16_res=sum(bool(layer.get("use_fp16")) for layer in layers.values()),
            mbstd_group_size=layers.get("b4.mbstd", {}).get("group_size"),
        )


def _widths(weights: Weights, pattern: str) -> dict[int, int]:
    """Channels by resolution."""
    matches = filter(None, (re.fullmatch(pattern, name) for name in weights))
    widths = {int(match[1]): len(weights[match[0]]) for match in matches}
    check_limit(max(widths), MAX_RESOLUTION, "pixels a side")
    return widths


def _shared_kwargs(weights: Weights, widths: dict[int, int], settings: Settings) -> dict[str, Any]:
    is_resnet = any(name.endswith(".skip.weight") for name in weights)
    is_skip = "synthesis.b4.torgb.weight" in weights or "b4.fromrgb.weight" in weights
    return {
        "architecture": "resnet" if is_resnet else "skip" if is_skip else "orig",
        "channel_base": max(size * width for size, width in widths.items()),
        "channel_max": max(widths.values()),
        "num_fp16_res": settings.num_fp16_res,
        "conv_clamp": settings.conv_clamp,
    }


def _embedding_shape(weights: Weights) -> tuple[int, ...]:
    """Features, classes."""
    embedding = weights.get("mapping.embed.weight")
    return (0, 0) if embedding is None else embedding.shape


def _mapping_kwargs(weights: Weights, settings: Settings) -> dict[str, Any]:
    layers = sum(bool(re.fullmatch(r"mapping\.fc\d+\.weight", name)) for name in weights)
    return {
        "num_layers": layers,
        "embed_features": _embedding_shape(weights)[0] or None,
        "layer_features": len(weights["mapping.fc0.weight"]) if layers else None,
        "activation": settings.mapping_activation,
        "lr_multiplier": settings.lr_multiplier,
    }


def is_mobile(weights: Weights) -> bool:
    """Whether a generator is a MobileStyleGAN, whose picture comes from one last layer."""
    return "synthesis.torgb.weight" in weights


def generator_kwargs(weights: Weights, settings: Settings) -> dict[str, Any]:
    widths = _widths(weights, r"synthesis\.b(\d+)\.conv1\.weight")
    embed_features, c_dim = _embedding_shape(weights)
    z_dim = weights["mapping.fc0.weight"].shape[1] - embed_features
    if z_dim < 1:
        raise ValueError("it takes no latent")
    synthesis: dict[str, Any]
    if is_mobile(weights):
        size, channels = 2 * max(widths), len(weights["synthesis.torgb.weight"]) // 4
        check_limit(size, MAX_RESOLUTION, "pixels a side")
        synthesis = {"channels": [widths[size] for size in sorted(widths)]}
    else:
        size, channels = max(widths), len(weights[f"synthesis.b{max(widths)}.torgb.weight"])
        synthesis = {
            **_shared_kwargs(weights, widths, settings),
            "use_noise": "synthesis.b4.conv1.noise_strength" in weights,
            "activation": settings.activation,
        }
    return {
        "z_dim": z_dim,
        "c_dim": c_dim,
        "w_dim": weights["synthesis.b4.conv1.affine.weight"].shape[1],
        "img_resolution": size,
        "img_channels": channels,
        "mapping_kwargs": _mapping_kwargs(weights, settings),
        "synthesis_kwargs": synthesis,
    }


def discriminator_kwargs(weights: Weights, settings: Settings) -> dict[str, Any]:
    widths = _widths(weights, r"b(\d+)\.conv0?\.weight")
    c_dim = _embedding_shape(weights)[1]
    spread_channels = weights["b4.conv.weight"].shape[1] - widths[4]
    if spread_channels not in (0, math.gcd(spread_channels, widths[4])):
        raise ValueError("its minibatch statistics do not divide its channels")
    return {
        "c_dim": c_dim,
        "img_resolution": max(widths),
        "img_channels": weights[f"b{max(widths)}.fromrgb.weight"].shape[1],
        **_shared_kwargs(weights, widths, settings),
        "cmap_dim": len(weights["b4.out.weight"]),
        "block_kwargs": {"activation": settings.activation},
        "mapping_kwargs": _mapping_kwargs(weights, settings) if c_dim else {},
        "epilogue_kwargs": {
            "mbstd_group_size": settings.mbstd_group_size,
            "mbstd_num_channels": spread_channels,
            "activation": settings.head_activation,
        },
    }
