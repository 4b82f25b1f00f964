"""MobileStyleGAN from its author's checkpoints, and what they share with his wheel."""

from collections.abc import Iterator
from itertools import count, takewhile

import torch
from torch import Tensor

from torch_utils_ext.networks import Generator
from torch_utils_ext.pickles.architecture import Settings, Weights
from torch_utils_ext.pickles.building import build, set_w_avg
from torch_utils_ext.pickles.errors import PickleError
from torch_utils_ext.pickles.limits import MAX_RESOLUTION, check_limit

CHECKPOINT_MARK = "student.layers.0.up.modulation.weight"


def conv_names(blocks: int) -> Iterator[str]:
    """Ours, in the order in which they run. `blocks` counts those above 4x4."""
    check_limit(8 << min(blocks, 30), MAX_RESOLUTION, "pixels a side")
    yield "synthesis.b4.conv1"
    yield from (f"synthesis.b{8 << level}.conv{i}" for level in range(blocks) for i in (0, 1))


def as_dense(name: str, weight: Tensor, bias: Tensor, rate: float = 1.0) -> dict[str, Tensor]:
    """What a `Dense` stores in order to compute x @ weight.T + bias."""
    stored = weight * weight.shape[1] ** 0.5
    return {f"{name}.weight": stored / rate, f"{name}.bias": bias.flatten() / rate}


def assembled(weights: Weights, w_avg: Tensor | None = None) -> Generator:
    blank = torch.zeros(weights["synthesis.b4.conv1.affine.weight"].shape[1])
    generator = build(Generator, {**weights, "mapping.w_avg": blank}, Settings())
    set_w_avg(generator, w_avg)
    return generator


def _numbered(tensors: Weights, pattern: str, start: int = 0) -> list[str]:
    return list(takewhile(tensors.__contains__, map(pattern.format, count(start))))


def _style(tensors: Weights, ours: str, theirs: str, gain: float = 1.0) -> dict[str, Tensor]:
    weight, bias = (tensors[f"{theirs}.modulation.{leaf}"] for leaf in ("weight", "bias"))
    return as_dense(ours, weight * gain, bias * gain)


def _conv(tensors: Weights, ours: str, theirs: str) -> dict[str, Tensor]:
    depthwise = tensors.get(f"{theirs}.conv.weight_dw")
    weight = tensors[f"{theirs}.conv.{'weight' if depthwise is None else 'weight_permute'}"]
    energy = weight.square().sum([2, 3])
    gain = (9 * weight.shape[1]) ** -0.5
    # It demodulates by a stored style and not the sample's, so the factor is a constant.
    power = (gain * tensors[f"{theirs}.conv.style_inv"].flatten()).square()
    if depthwise is not None:
        power = power * depthwise.square().sum([1, 2, 3])
    return {
        **_style(tensors, f"{ours}.affine", f"{theirs}.conv", gain),
        **({} if depthwise is None else {f"{ours}.depthwise": depthwise}),
        f"{ours}.weight": weight * (energy @ power + 1e-8).rsqrt()[:, None, None, None],
        f"{ours}.bias": tensors[f"{theirs}.bias"].flatten(),
        f"{ours}.noise_strength": tensors[f"{theirs}.noise.weight"].reshape([]),
    }


def read_checkpoint(given: Weights) -> Generator:
    """Of all that distillation saves, only the mapping and the student make the picture."""
    tensors = {
        name: tensor.float()
        for name, tensor in given.items()
        if name.startswith(("mapping_net.", "student."))
    }
    weights: dict[str, Tensor] = {}
    for index, name in enumerate(_numbered(tensors, "mapping_net.layers.{}.weight", start=1)):
        weights[f"mapping.fc{index}.weight"] = tensors[name]
        weights[f"mapping.fc{index}.bias"] = tensors[name.replace("weight", "bias")]
    if not weights:
        raise PickleError("holds MobileStyleGAN's synthesis network without its mapping network")

    levels = len(_numbered(tensors, "student.layers.{}.up.modulation.weight"))
    blocks = [f"student.layers.{level}" for level in range(levels)]
    convs = ["student.conv1", *(f"{block}.conv{i}" for block in blocks for i in (1, 2))]
    # It holds no constant noise.
    rng = torch.Generator().manual_seed(0)
    for index, (ours, theirs) in enumerate(zip(conv_names(levels), convs, strict=True)):
        size = 4 << (index + 1) // 2
        weights |= _conv(tensors, ours, theirs)
        weights[f"{ours}.noise_const"] = torch.randn(size, size, generator=rng)
    for level, block in enumerate(blocks):
        weights |= _style(tensors, f"synthesis.b{8 << level}.up", f"{block}.up")
    head = f"{blocks[-1]}.to_img"
    kernel = tensors[f"{head}.conv.weight"]
    weights |= _style(tensors, "synthesis.torgb.affine", f"{head}.conv", kernel.shape[1] ** -0.5)
    weights["synthesis.torgb.weight"] = kernel
    weights["synthesis.torgb.bias"] = tensors[f"{head}.bias"].flatten()
    weights["synthesis.b4.const"] = tensors["student.input.input"].squeeze(0)
    # The mean is stored once, or once for each style.
    mean = given.get("style_mean")
    return assembled(weights, None if mean is None else mean.reshape(-1, mean.shape[-1])[0])
