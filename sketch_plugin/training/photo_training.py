"""The photo critic, and ordinary training against it alone."""

import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.devices import sent
from sketch_plugin.photos import PhotoBatches
from sketch_plugin.pictures import to_signed
from sketch_plugin.sampling import mixed_latents, mixed_ws, random_labels
from sketch_plugin.training.adversarial import Adversarial
from sketch_plugin.training.augmentation import photo_transforms
from sketch_plugin.training.critic import Critic, Reals
from sketch_plugin.training.run import Method, Run


def real_photos(run: Run) -> Reals:
    """Those of `--data`; without it, the untouched source generator stands for its training set."""
    config, source = run.config, run.source_generator

    mine = ranks.share(config.batch)
    paint = run.replayed(lambda *latents: source.synthesis(mixed_ws(source, *latents)))
    batches = None
    if run.photos is not None:
        batches = PhotoBatches(run.photos, config.batch, config.seed, config.subset, config.workers)

    def reals(step: int) -> tuple[Tensor, Tensor]:
        flipped = torch.rand(config.batch, 1, 1, 1, device=run.device)[mine] < 0.5
        if batches is None:
            labels = random_labels(source, config.batch)[mine]
            # Mixed like the fakes, or the critic would learn to spot style mixing.
            z, second = mixed_latents(source, config.batch, config.sketch_mixing)
            photos = paint(z[mine], second, labels)
        else:
            pixels, labels = (sent(tensor, run.device) for tensor in batches(step))
            photos = to_signed(pixels)
        return torch.where(flipped, photos.flip(3), photos) if config.mirror else photos, labels

    return reals


def photo_critic(run: Run, weight: float) -> Critic:
    return Critic(run, "", weight, real_photos(run), photo_transforms(run.config.augpipe))


def photo_method(run: Run) -> Method:
    critic = photo_critic(run, 1.0)
    return Adversarial(run, [critic], critic)
