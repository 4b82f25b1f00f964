"""Finds the networks among a checkpoint's named tensors."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor, nn

from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles import mobile, rosinality
from torch_utils_ext.pickles.architecture import Settings, Weights
from torch_utils_ext.pickles.building import build
from torch_utils_ext.pickles.errors import STYLEGAN3, PickleError
from torch_utils_ext.pickles.limits import listed

logger = logging.getLogger(__name__)

_GENERATOR_MARKS = ("synthesis.b4.const", rosinality.GENERATOR_MARK)
_DISCRIMINATOR_MARKS = ("b4.out.weight", rosinality.DISCRIMINATOR_MARK)
_TRAIN_PY_SETTINGS = Settings(conv_clamp=256, num_fp16_res=4)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    yield name.removesuffix("."), value
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(key, str):
                yield from _leaves(item, f"{name}{key}.")


def _marked(tensors: Weights, marks: tuple[str, ...]) -> dict[str, Tensor]:
    """The tensors of the network that has one of `marks`, whatever precedes their names."""
    prefixes = [
        name.removesuffix(mark)
        for name in tensors
        for mark in marks
        if f".{name}".endswith(f".{mark}")
    ]
    averaged = [prefix for prefix in prefixes if re.search("(?<![a-z])ema", prefix.lower())]
    prefixes = averaged or prefixes
    if len(prefixes) > 1:
        raise PickleError(
            f"holds several networks of a kind, {prefixes[0]!r:.40} and {prefixes[1]!r:.40}: "
            "save the one that you want by itself"
        )
    return {
        name.removeprefix(prefix): tensor
        for prefix in prefixes
        for name, tensor in tensors.items()
        if name.startswith(prefix)
    }


def networks_in(checkpoint: Any, settings: Mapping[str, Settings]) -> dict[str, nn.Module]:
    """The averaged generator and the discriminator, each if it is there."""
    tensors = {name: leaf for name, leaf in listed(_leaves(checkpoint)) if isinstance(leaf, Tensor)}
    # Before the others, since its teacher has the mark of a rosinality generator.
    if distilled := _marked(tensors, (mobile.CHECKPOINT_MARK,)):
        return {"G_ema": mobile.read_checkpoint(distilled)}
    latent_avg = tensors.pop("latent_avg", None)
    found: dict[str, nn.Module] = {}
    for key, cls, marks in (
        ("G_ema", Generator, _GENERATOR_MARKS),
        ("D", Discriminator, _DISCRIMINATOR_MARKS),
    ):
        weights = _marked(tensors, marks)
        if rosinality.GENERATOR_MARK in weights:
            found[key] = rosinality.read_generator(weights, latent_avg)
        elif rosinality.DISCRIMINATOR_MARK in weights:
            found[key] = rosinality.read_discriminator(weights)
        elif weights:
            found[key] = build(cls, weights, settings.get(key, _TRAIN_PY_SETTINGS))
            if key not in settings:
                logger.warning(
                    "The file gives no settings for %s: assuming train.py's defaults", key
                )
    if not found:
        raise PickleError(_what_else(tensors))
    return found


def _what_else(tensors: Weights) -> str:
    if any(name.endswith("synthesis.input.weight") for name in tensors):
        return STYLEGAN3
    if not tensors:
        return "holds no network's weights, so it is not a network pickle or checkpoint"
    first = next(iter(tensors))
    return f"holds the weights of something other than StyleGAN2, starting with {first!r:.80}"
