"""Latents, labels and pictures from a generator."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.devices import sent
from torch_utils_ext.networks import Generator

_W_AVG_SAMPLES = 16384
# Within a CPU's cache; within about 2 GB of a GPU's memory, for the widest published networks.
_PIXELS_PER_BATCH = {"cpu": 1 << 16, "cuda": 1 << 21}


def device_of(generator: Generator) -> torch.device:
    return generator.mapping.w_avg.device


def random_labels(generator: Generator, count: int, rng: torch.Generator | None = None) -> Tensor:
    """[count, c_dim]: one class each, all equally likely."""
    if not generator.c_dim:
        return torch.empty(count, 0, device=device_of(generator))
    classes = torch.randint(generator.c_dim, [count], generator=rng)
    return sent(F.one_hot(classes, generator.c_dim).float(), device_of(generator))


def derived_seed(*numbers: int) -> int:
    """Unrelated for different numbers. The count is mixed in, since trailing zeros would not be."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0])


def seeded_inputs(generator: Generator, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Latents and labels that depend on nothing but the seed, and disturb no other draw."""
    rng = torch.Generator().manual_seed(seed)
    z = torch.randn(count, generator.z_dim, generator=rng).to(device_of(generator))
    return z, random_labels(generator, count, rng)


def mixed_latents(generator: Generator, count: int, mixing: float) -> tuple[Tensor, Tensor]:
    """Two latents for each sample [N, 2, z_dim], and which layers take the second [num_ws].

    With probability `mixing`, those past a random one do.
    """
    layers, device = generator.num_ws, device_of(generator)
    crossover = int(torch.randint(1, layers, [])) if torch.rand([]) < mixing else layers
    z = torch.randn(count, 2, generator.z_dim, device=device)
    return z, torch.arange(layers, device=device) >= crossover


def mixed_ws(generator: Generator, z: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    """[N, num_ws, w_dim] for `mixed_latents`."""
    w = generator.mapping.w(z.flatten(0, 1), labels.repeat_interleave(2, 0)).unflatten(0, (-1, 2))
    return torch.where(second[:, None], w[:, 1:], w[:, :1])


def batch_size(generator: Generator) -> int:
    """How many pictures to render at once without gradients."""
    return min(
        max(
            _PIXELS_PER_BATCH.get(device_of(generator).type, 1 << 19)
            // generator.img_resolution**2,
            1,
        ),
        256,
    )


def for_every_layer(generator: Generator, w: Tensor) -> Tensor:
    """[N, w_dim] to [N, num_ws, w_dim]."""
    return w[:, None].expand(-1, generator.num_ws, -1)


def synthesise(generator: Generator, w: Tensor) -> Tensor:
    """Pictures with the constant noise, from one w each."""
    return generator.synthesis(for_every_layer(generator, w), noise_mode="const")


@torch.no_grad()
def render(generator: Generator, z: Tensor, labels: Tensor) -> Tensor:
    """Untruncated pictures with the constant noise, on the CPU."""
    # Previews are few, and drawn while training holds most of the memory.
    size = max(_PIXELS_PER_BATCH["cpu"] // generator.img_resolution**2, 1)
    batches = zip(z.split(size), labels.split(size), strict=True)
    return torch.cat([generator(*batch, noise_mode="const").cpu() for batch in batches])


@torch.no_grad()
def refresh_w_avg(generator: Generator) -> None:
    """Truncation pulls toward `w_avg`; a stale one would pull samples back to the old shape."""
    w = generator.mapping.w(*seeded_inputs(generator, _W_AVG_SAMPLES, seed=0))
    generator.mapping.w_avg.copy_(w.mean(0))
