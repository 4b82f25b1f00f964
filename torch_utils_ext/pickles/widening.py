"""Fits a network into the only shape that rosinality's and GANSketching's classes can take.

Their widths are fixed, so a narrower network gets channels of zeros, which change no picture.
"""

import torch
from torch import nn

from torch_utils_ext.networks import Discriminator, Generator, Synthesis
from torch_utils_ext.pickles.errors import PickleError

_CHANNEL_MAX = 512
_CHANNEL_BASES = (16384, 32768)  # Their `channel_multiplier` 1 and 2.


def _require(conditions: dict[str, bool]) -> None:
    for feature, holds in conditions.items():
        if not holds:
            raise PickleError(f"has {feature}, which rosinality's and GANSketching's networks lack")


def _require_shared(network: Generator | Discriminator) -> None:
    activations = {getattr(layer, "activation", "linear") for layer in network.modules()}
    _require(
        {
            "class labels": not network.c_dim,
            "pictures that are not RGB": network.img_channels == 3,
            "pictures over 1024 px": network.img_resolution <= 1024,
            "ReLU activations": "relu" not in activations,
        }
    )


def _shape(size: int, top_width: int) -> dict[str, int]:
    base = _CHANNEL_BASES[size * top_width != _CHANNEL_BASES[0]]
    return {"channel_base": base, "channel_max": _CHANNEL_MAX}


def _fill(wide: nn.Module, narrow: nn.Module) -> None:
    """`wide` is on the meta device."""
    weights = narrow.state_dict()
    for name, slot in wide.state_dict().items():
        path, _, leaf = name.rpartition(".")
        old, new = narrow.get_submodule(path), wide.get_submodule(path)
        # A network without noise is one with noise of strength 0.
        stored = weights[name] if name in weights else torch.zeros(slot.shape)
        _require(
            {
                "wider layers": all(a <= b for a, b in zip(stored.shape, slot.shape, strict=True)),
                "linear layers": vars(old).get("activation") == vars(new).get("activation"),
            }
        )
        # The gains follow from the width and the learning rate, and the product must not change.
        gain = getattr(old, f"{leaf}_gain", 1) / getattr(new, f"{leaf}_gain", 1)
        weights[name] = torch.zeros(slot.shape)
        weights[name][tuple(map(slice, stored.shape))] = stored * gain
    wide.requires_grad_(False).load_state_dict(weights, assign=True)


def widened_generator(generator: Generator) -> Generator:
    """With the same pictures, unless they depend on `conv_clamp`."""
    synthesis = generator.synthesis
    if not isinstance(synthesis, Synthesis):
        raise PickleError(
            "is a MobileStyleGAN, which rosinality's and GANSketching's networks cannot hold: "
            "convert it to .pkl or .safetensors"
        )
    _require_shared(generator)
    _require(
        {
            "a generator without skip connections": synthesis.b4.paints,
            "z and w of different lengths": generator.z_dim == generator.w_dim,
        }
    )
    size, latent = generator.img_resolution, generator.w_dim
    shape = _shape(size, len(generator.get_parameter(f"synthesis.b{size}.conv1.bias")))
    with torch.device("meta"):
        mapping = {"num_layers": generator.mapping.num_layers}
        wide = Generator(latent, 0, latent, size, 3, mapping, shape)
    _fill(wide, generator)
    return wide


def widened_discriminator(discriminator: Discriminator) -> Discriminator:
    _require_shared(discriminator)
    head, size = discriminator.b4, discriminator.img_resolution
    channels, inputs = head.conv.weight.shape[:2]
    _require(
        {
            "a discriminator that is not residual": head.architecture == "resnet",
            "other minibatch statistics": inputs == channels + 1,
        }
    )
    shape = _shape(size, len(discriminator.get_parameter(f"b{size}.conv0.bias")))
    with torch.device("meta"):
        wide = Discriminator(0, size, 3, "resnet", shape["channel_base"], shape["channel_max"])
    _fill(wide, discriminator)
    # The minibatch statistic comes last, and is a mean over channels that the zeros dilute.
    weight = wide.b4.conv.weight
    spread = weight[:, channels] * (_CHANNEL_MAX / channels)
    weight[:, channels], weight[:, -1] = 0, spread
    return wide
