"""Networks to and from the tensor names of rosinality's stylegan2-pytorch and of GANSketching."""

import re
from collections.abc import Iterator

import torch
from torch import Tensor

from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles.architecture import Settings, Weights
from torch_utils_ext.pickles.building import build, fold_shift, set_w_avg
from torch_utils_ext.pickles.limits import MAX_RESOLUTION, check_limit

GENERATOR_MARK = "input.input"
DISCRIMINATOR_MARK = "final_linear.1.weight"

Name = tuple[str, str, tuple[int, ...]]
"""The host's name, theirs, and the axes of length 1 that their tensor has besides."""


def _dense(ours: str, theirs: str) -> Iterator[Name]:
    return ((f"{ours}.{leaf}", f"{theirs}.{leaf}", ()) for leaf in ("weight", "bias"))


def _modulated(ours: str, theirs: str) -> Iterator[Name]:
    yield f"{ours}.weight", f"{theirs}.conv.weight", (0,)
    yield from _dense(f"{ours}.affine", f"{theirs}.conv.modulation")


def _generator_names(mapping_layers: int, levels: int) -> Iterator[Name]:
    """`levels` counts the doublings from 4 px."""
    yield "synthesis.b4.const", GENERATOR_MARK, (0,)
    for index in range(mapping_layers):
        yield from _dense(f"mapping.fc{index}", f"style.{index + 1}")
    for index in range(2 * levels + 1):
        level, second = divmod(index + 1, 2)
        ours = f"synthesis.b{4 << level}.conv{second}"
        theirs = f"convs.{index - 1}" if index else "conv1"
        yield from _modulated(ours, theirs)
        yield f"{ours}.bias", f"{theirs}.activate.bias", ()
        yield f"{ours}.noise_strength", f"{theirs}.noise.weight", (0,)
        yield f"{ours}.noise_const", f"noises.noise_{index}", (0, 1)
    for level in range(levels + 1):
        ours = f"synthesis.b{4 << level}.torgb"
        theirs = f"to_rgbs.{level - 1}" if level else "to_rgb1"
        yield from _modulated(ours, theirs)
        yield f"{ours}.bias", f"{theirs}.bias", (0, 2, 3)


def _plain(ours: str, theirs: str, position: int = 0) -> Iterator[Name]:
    yield f"{ours}.weight", f"{theirs}.{position}.weight", ()
    yield f"{ours}.bias", f"{theirs}.{position + 1}.bias", ()


def _discriminator_names(levels: int) -> Iterator[Name]:
    yield from _plain(f"b{4 << levels}.fromrgb", "convs.0")
    for index in range(levels):
        ours, theirs = f"b{4 << (levels - index)}", f"convs.{index + 1}"
        yield from _plain(f"{ours}.conv0", f"{theirs}.conv1")
        yield from _plain(f"{ours}.conv1", f"{theirs}.conv2", position=1)
        yield f"{ours}.skip.weight", f"{theirs}.skip.1.weight", ()
    yield from _plain("b4.conv", "final_conv")
    yield from _dense("b4.fc", "final_linear.0")
    yield from _dense("b4.out", "final_linear.1")


def _matching(tensors: Weights, pattern: str) -> list[str]:
    return [name for name in tensors if re.fullmatch(pattern, name)]


def _levels(tensors: Weights, pattern: str) -> int:
    levels = len(_matching(tensors, pattern))
    check_limit(4 << min(levels, 30), MAX_RESOLUTION, "pixels a side")
    return levels


def _renamed(tensors: Weights, names: Iterator[Name]) -> tuple[dict[str, Tensor], Tensor]:
    """With the resampling filter. Unknown names stay, for `build` to report."""
    weights = dict(tensors)
    filters = [weights.pop(name) for name in _matching(tensors, r".*\.kernel")]
    for ours, theirs, axes in names:
        if theirs in weights:
            weights[ours] = weights.pop(theirs).squeeze(axes)
    usual = torch.tensor([1.0, 3, 3, 1])
    return weights, filters[0].float() if filters else usual.outer(usual)


def read_generator(tensors: Weights, latent_avg: Tensor | None) -> Generator:
    layers = len(_matching(tensors, r"style\.\d+\.weight"))
    levels = _levels(tensors, r"to_rgbs\.\d+\.bias")
    weights, taps = _renamed(tensors, _generator_names(layers, levels))
    shift = weights.pop(f"style.{layers + 1}.w_shift", None)
    rng = torch.Generator().manual_seed(0)
    # Their early checkpoints hold no constant noise.
    for ours, theirs, _ in _generator_names(0, levels):
        if theirs.startswith("noises.") and ours not in weights:
            size = int(ours.split(".")[1][1:])
            weights[ours] = torch.randn(size, size, generator=rng)
    weights["mapping.w_avg"] = torch.zeros(len(tensors[f"style.{layers}.bias"]))
    generator = build(Generator, weights, Settings(), taps)
    set_w_avg(generator, latent_avg if shift is None else None)
    if shift is not None:
        fold_shift(generator, shift)
    return generator


def read_discriminator(tensors: Weights) -> Discriminator:
    levels = _levels(tensors, r"convs\.\d+\.skip\.1\.weight")
    weights, taps = _renamed(tensors, _discriminator_names(levels))
    return build(Discriminator, weights, Settings(), taps)


def state_dict(network: Generator | Discriminator) -> dict[str, Tensor]:
    """Renames only: see `widening` for a network that their classes can build."""
    weights, levels = network.state_dict(), network.img_resolution.bit_length() - 3
    if isinstance(network, Generator):
        names = _generator_names(network.mapping.num_layers, levels)
        taps = weights["synthesis.b4.resample_filter"] * 4
        blurs = [f"convs.{2 * level}.conv.blur" for level in range(levels)]
        blurs += [f"to_rgbs.{level}.upsample" for level in range(levels)]
    else:
        names, taps = _discriminator_names(levels), weights["b8.resample_filter"]
        blurs = [f"convs.{i + 1}.{part}.0" for i in range(levels) for part in ("conv2", "skip")]
    tensors = {f"{blur}.kernel": taps for blur in blurs}
    for ours, theirs, axes in names:
        tensors[theirs] = weights[ours]
        for axis in axes:
            tensors[theirs] = tensors[theirs].unsqueeze(axis)
    return tensors
