"""Finds the latents whose pictures are nearest to photos."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from sketch_plugin.matching.resnet import ResNetStart
from sketch_plugin.pictures import to_rgb, to_signed
from sketch_plugin.sampling import batch_size, device_of, seeded_inputs, synthesise
from sketch_plugin.training.adam import Adam
from sketch_plugin.training.fast.schedule import one_cycle
from torch_utils_ext.networks import Generator

Describe = Callable[[Tensor], Tensor]
"""Pictures [N, C, S, S] to [N, D], whose squared distances say how different two look."""

_SMALLEST_PX, _LARGEST_PX = 32, 256
_MOST_SAMPLES = 1024
# The second is in standard deviations of a w.
_Z_LR, _W_LR = 0.15, 0.4
# Against the pixels' mean squared error. More gave larger errors, on both 32 px models.
_BUNDLED_WEIGHT = 0.3


@dataclass(frozen=True)
class Found:
    """A row for each photo. `w` starts at the mapping of `z`, and then moves freely."""

    z: Tensor
    labels: Tensor
    w: Tensor


def bundled_features(device: torch.device) -> Describe:
    """ResNet-18's first stage, on the grey picture. It sees little at once, so at every octave."""
    network = ResNetStart().to(device)

    def describe(pictures: Tensor) -> Tensor:
        ink, octaves = (1 - pictures.mean(1, keepdim=True)) / 2, []
        while not octaves or ink.shape[-1] >= _SMALLEST_PX:
            octaves.append(F.normalize(network(ink), eps=1e-4))
            ink = F.avg_pool2d(ink, 2)
        parts = [part.flatten(1) / part.shape[-1] for part in octaves]
        return torch.cat(parts, 1) * (_BUNDLED_WEIGHT / len(parts)) ** 0.5

    return describe


def find_latents(
    generator: Generator,
    photos: Tensor,
    perceptual: Describe,
    steps: int,
    seed: int,
    label: Tensor | None,
) -> Found:
    """For uint8 photos [N, C, S, S]. Each starts from the nearest of some random samples, whose
    class it takes unless `label` gives one, and spends half the steps in Z and half in W."""

    def describe(pictures: Tensor, size: int = _LARGEST_PX) -> Tensor:
        pictures = F.avg_pool2d(pictures, max(pictures.shape[-1] // size, 1))
        pixels = pictures.flatten(1) / pictures[0].numel() ** 0.5
        return torch.cat([pixels, perceptual(to_rgb(pictures))], 1)

    z, labels = seeded_inputs(generator, min(steps, _MOST_SAMPLES), seed)
    labels = labels if label is None else label.expand(len(z), -1)
    w = generator.mapping.w(z, labels)
    w_lr = _W_LR * w.var(0).mean().sqrt().item()
    # A gradient holds on to every layer's activations.
    batches = photos.split(max(batch_size(generator) // 2, 1))
    with tqdm(desc="Projecting", total=len(z) + steps * len(batches), delay=1, disable=None) as bar:
        samples = []
        for batch in w.split(batch_size(generator)):
            samples.append(describe(synthesise(generator, batch), _SMALLEST_PX))
            bar.update(len(batch))
        starts = torch.cat(samples)

        def descend(start: Tensor, to_w: Describe, goal: Tensor, count: int, lr: float) -> Tensor:
            latent = start.clone().requires_grad_()
            adam = Adam([latent], (0.9, 0.99))
            for step in range(count):
                error = describe(synthesise(generator, to_w(latent))) - goal
                # Adam ignores the scale, which keeps a pixel's gradient within float16's range.
                (error.square().sum() * generator.img_resolution).backward()
                adam.step(lr * one_cycle(step, count))
                bar.update()
            return latent.detach()

        def project(pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            nearest = torch.cdist(describe(pictures, _SMALLEST_PX), starts).argmin(1)
            goal, c = describe(pictures), labels[nearest]
            in_z = descend(z[nearest], lambda z: generator.mapping.w(z, c), goal, steps // 2, _Z_LR)
            in_w = descend(
                generator.mapping.w(in_z, c), lambda w: w, goal, steps - steps // 2, w_lr
            )
            return F.normalize(in_z) * generator.z_dim**0.5, c, in_w

        found = [project(to_signed(batch.to(device_of(generator)))) for batch in batches]
    return Found(*(torch.cat(parts) for parts in zip(*found, strict=True)))
