"""Checkpoints in the published layouts, with seeded weights, and simple photos."""

import functools

import numpy as np
import torch

from hooks.extractors import sketchgan_extractors

SPECS = sketchgan_extractors()
NETWORKS = ["photosketch", "informative-drawings", "teed"]


def _resnet_shapes(num_blocks):
    down = [(64, 3, 7), (128, 64, 3), (256, 128, 3)]
    return [*down, *[(256, 256, 3)] * (2 * num_blocks), (256, 128, 3), (128, 64, 3), (1, 64, 7)]


def _convolutions(name):
    """Each convolution's key, and its weight's two channel counts and kernel size."""
    if name == "photosketch":
        blocks = [f"{block}.conv_block.{i}" for block in range(10, 19) for i in (1, 6)]
        keys = [f"model.{key}" for key in (1, 4, 7, *blocks, 19, 22, 26)]
        return dict(zip(keys, _resnet_shapes(9), strict=True))
    if name == "informative-drawings":
        blocks = [f"2.{block}.conv_block.{i}" for block in range(3) for i in (1, 5)]
        keys = [f"model{key}" for key in ("0.1", "1.0", "1.3", *blocks, "3.0", "3.3", "4.1")]
        return dict(zip(keys, _resnet_shapes(3), strict=True))
    return {
        "block_1.conv1": (16, 3, 3),
        "block_1.conv2": (16, 16, 3),
        "block_2.conv1": (32, 16, 3),
        "block_2.conv2": (32, 32, 3),
        "dblock_3.denselayer1.conv1": (48, 32, 3),
        "dblock_3.denselayer1.conv2": (48, 48, 3),
        "side_1.conv": (32, 16, 1),
        "pre_dense_3.conv": (48, 32, 1),
        "up_block_1.features.0": (1, 16, 1),
        "up_block_1.features.2": (1, 1, 2),
        "up_block_2.features.0": (1, 32, 1),
        "up_block_2.features.2": (1, 1, 2),
        "up_block_3.features.0": (16, 48, 1),
        "up_block_3.features.2": (16, 16, 4),
        "up_block_3.features.3": (1, 16, 1),
        "up_block_3.features.5": (1, 1, 4),
        "block_cat.DWconv1": (24, 1, 3),
        "block_cat.DWconv2": (24, 1, 3),
    }


@functools.cache
def checkpoint(name):
    random = np.random.RandomState(0)  # The one generator whose stream never changes.

    def noise(*shape):
        return torch.from_numpy(random.uniform(-1, 1, shape)).float()

    weights = {}
    for key, (a, b, kernel) in _convolutions(name).items():
        weights[f"{key}.weight"] = noise(a, b, kernel, kernel) / (b**0.5 * kernel)
        outputs = b if key in ("model.19", "model.22", "model3.0", "model3.3") else a
        if name != "photosketch" or key == "model.26":
            weights[f"{key}.bias"] = noise(outputs) / 4
            continue
        parent, index = key.rsplit(".", 1)
        for part, centre in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{parent}.{int(index) + 1}.{part}"] = centre + noise(outputs) / 4
    if name == "teed":  # Lifts the logits into the range where they make ink.
        weights["block_cat.DWconv2.bias"] += 0.05
    return weights


@functools.cache
def build(name):
    (spec,) = (spec for spec in SPECS if spec.name == name)
    return spec.from_weights(checkpoint(name)) if spec.from_weights else spec.from_name()


def noise_photos(count, size):
    return torch.from_numpy(np.random.RandomState(1).uniform(-1, 1, (count, 3, size, size))).float()


def distance_outside_disc(size, shift_px=0.0):
    """[size, size], in pixels, for a disc of radius size / 3."""
    position = torch.arange(size) - size / 2 + 0.3
    return torch.hypot(position[:, None], position - shift_px) - size / 3


def disc(size, inside=(0.6,), outside=(-0.6,), shift_px=0.0):
    cover = (0.5 - distance_outside_disc(size, shift_px)).clamp(0, 1)
    inside, outside = (torch.tensor(colour).view(1, -1, 1, 1) for colour in (inside, outside))
    return outside + cover * (inside - outside)


def assert_outlines_disc(extractor, photo):
    """The rim is dark all round, the rest is pure white, and the stroke is as wide as stated."""
    size = photo.shape[-1]
    ink = (1 - extractor(photo)[0, 0]) / 2
    width_px = extractor.stroke_width_px(size)
    distance = distance_outside_disc(size).abs()
    assert ink[distance < 0.25].mean() > 0.75
    assert ink[distance > 1.5 * width_px + 1].max() == 0
    assert 0.85 < ink.sum() / (2 * torch.pi * size / 3) / width_px < 1.15
