"""Finds the latents whose pictures are nearest to photos."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.pictures import to_rgb, to_signed
from sketch_plugin.progress import progress_bar
from sketch_plugin.resnet import ResNetStart
from sketch_plugin.sampling import batch_size, device_of, seeded_inputs, synthesise
from torch_utils_ext.graphs import Replayed
from torch_utils_ext.networks import Generator

_SMALLEST_PX, _LARGEST_PX = 32, 256
_MOST_SAMPLES = 1024
# The second is in standard deviations of a w.
_Z_LR, _W_LR = 0.15, 0.4
# Features are scaled so that samples vary this much in them, against 1 in their pixels: networks'
# own scales differ thirtyfold. More gave larger errors, on both 32 px models.
_FEATURE_VARIANCE = 0.3


@dataclass(frozen=True)
class Found:
    """A row for each photo. `w` starts at the mapping of `z`, and then moves freely."""

    z: Tensor
    labels: Tensor
    w: Tensor


class Projector:
    """Compares pictures in their pixels, and in the features of the named or bundled network."""

    def __init__(self, generator: Generator, features: str | None = None) -> None:
        self._generator, self._device = generator, device_of(generator)
        self._perceptual: Callable[[Tensor], Tensor]
        # Other networks may do what a CUDA graph cannot hold; TorchScript compiles as it runs.
        self._replayable = features is None
        if features is None:
            self._perceptual = partial(_octave_features, ResNetStart(1, ink=True).to(self._device))
        else:
            from sketch_plugin.metrics.features import load_features  # Slow to import.

            self._perceptual = load_features(features, self._device).perceptual

    def find(self, photos: Tensor, steps: int, seed: int, label: Tensor | None = None) -> Found:
        """For uint8 photos [N, C, S, S], with half the steps in Z and half in W.

        Each starts from the nearest of some random samples, and takes its class unless `label`
        [1, c_dim] gives one.
        """
        generator, mapping = self._generator, self._generator.mapping
        sample_z, labels = seeded_inputs(generator, min(steps, _MOST_SAMPLES), seed)
        labels = labels if label is None else label.expand(len(labels), -1)
        sample_w = mapping.w(sample_z, labels)
        z_rates = _Z_LR * one_cycle(steps // 2, self._device)
        w_rates = (
            _W_LR * sample_w.var(0).mean().sqrt() * one_cycle(steps - steps // 2, self._device)
        )
        # A gradient holds on to every layer's activations.
        batches = photos.split(max(batch_size(generator) // 2, 1))
        total = len(sample_w) + steps * len(batches)
        with progress_bar(desc="Projecting", total=total, delay=1) as bar:
            described, found = [], []
            for w in sample_w.split(batch_size(generator)):
                described.append(self._read(synthesise(generator, w), _SMALLEST_PX))
                bar.update(len(w))
            pixels, features = (torch.cat(parts) for parts in zip(*described, strict=True))
            gain = (_FEATURE_VARIANCE * pixels.var(0).sum() / (features.var(0).sum() + 1e-8)).sqrt()
            samples = torch.cat([pixels, features * gain], 1)

            def describe(pictures: Tensor, size: int = _LARGEST_PX) -> Tensor:
                pixels, features = self._read(pictures, size)
                return torch.cat([pixels, features * gain], 1)

            for batch in batches:
                pictures = to_signed(batch.to(self._device))
                nearest = torch.cdist(describe(pictures, _SMALLEST_PX), samples).argmin(1)
                c = labels[nearest]
                descend = partial(self._descend, describe, describe(pictures), bar.update)
                to_w = partial(mapping.w, c=c)
                z = descend(sample_z[nearest], to_w, z_rates)
                w = descend(to_w(z), nn.Identity(), w_rates)
                found.append((F.normalize(z) * generator.z_dim**0.5, c, w))
        return Found(*(torch.cat(parts) for parts in zip(*found, strict=True)))

    def _read(self, pictures: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Pixels and features, each [N, D], at no more than that size."""
        pictures = F.avg_pool2d(pictures, max(pictures.shape[-1] // size, 1))
        pixels = pictures.flatten(1) / pictures[0].numel() ** 0.5
        return pixels, self._perceptual(to_rgb(pictures))

    @torch.enable_grad()
    def _descend(
        self,
        describe: Callable[[Tensor], Tensor],
        goal: Tensor,
        on_step: Callable[[], object],
        start: Tensor,
        to_w: Callable[[Tensor], Tensor],
        rates: Tensor,
    ) -> Tensor:
        latent = start.clone().requires_grad_()
        adam = Adam([latent], (0.9, 0.99))

        def step(lr: Tensor) -> None:
            error = describe(synthesise(self._generator, to_w(latent))) - goal
            # Adam ignores the scale, which keeps a pixel's gradient within float16's range.
            (error.square().sum() * self._generator.img_resolution).backward()
            adam.step(lr)

        run = Replayed(step, self._device) if self._replayable else step
        for lr in rates:
            run(lr)
            on_step()
        return latent.detach()


def _octave_features(network: ResNetStart, pictures: Tensor) -> Tensor:
    """The network reads grey, and sees little at once: so it reads every octave."""
    ink = (1 - pictures.mean(1, keepdim=True)) / 2
    parts: list[Tensor] = []
    while not parts or ink.shape[-1] >= _SMALLEST_PX:
        features = F.normalize(network(ink)[0], eps=1e-4)
        parts.append(features.flatten(1) / features.shape[-1])
        ink = F.avg_pool2d(ink, 2)
    return torch.cat(parts, 1) / len(parts) ** 0.5
