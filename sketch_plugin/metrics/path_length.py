"""Perceptual path length (Karras et al., 2019), as the host's `ppl2_wend` and the paper take it:
in W, at the ends of paths, on whole pictures."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.metrics.features import FeatureNetwork
from sketch_plugin.metrics.streams import Advance, Readings, Sampler, in_chunks, read
from sketch_plugin.sampling import batch_size

_EPSILON = 1e-4
_LARGEST_PX = 256


@contextmanager
def _full_precision() -> Iterator[None]:
    """TF32, which is torch's default for convolutions, rounds by more than epsilon."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32
    cudnn.allow_tf32 = matmul.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32 = before


def trimmed_mean(lengths: Tensor) -> float:
    """Of those from the 1st to the 99th percentile."""
    values = lengths.double().numpy()
    low, high = np.percentile(values, 1, method="lower"), np.percentile(values, 99, method="higher")
    return float(values[(low <= values) & (values <= high)].mean())


@torch.no_grad()
def path_lengths(sampler: Sampler, network: FeatureNetwork, pairs: int) -> Tensor:
    """[pairs]: the perceptual distance of a small step toward another w, per step squared."""
    synthesis = copy.deepcopy(sampler.generator.synthesis)
    noises = [noise for name, noise in synthesis.named_buffers() if name.endswith("noise_const")]
    size = min(synthesis.img_resolution, _LARGEST_PX)
    # The perceptual vectors are far larger than the pictures.
    batch = min(max(batch_size(sampler.generator) // 4, 1), 32)

    def lengths(ends: Tensor) -> Tensor:
        first, second = ends.unbind(1)
        for noise in noises:  # New for each batch, but the same at both ends of a step.
            noise.normal_()
        ws = torch.cat([first, first.lerp(second, _EPSILON)])
        pictures = synthesis(ws, noise_mode="const", force_fp32=True)
        before, after = network.perceptual(F.adaptive_avg_pool2d(pictures, size)).chunk(2)
        return torch.linalg.vector_norm(before - after, dim=1).square() / _EPSILON**2

    def of_chunk(rows: range, advance: Advance) -> Readings:
        with sampler.noise_of(rows):
            return read(sampler.pairs(rows).split(batch), {"length": lengths}, advance)

    with _full_precision():
        return in_chunks("Path length", pairs, of_chunk)["length"]
