"""The photo critic, and ordinary training against it alone."""

import torch
from torch import Tensor

from sketch_plugin.photos import PhotoBatches
from sketch_plugin.sampling import mixed_ws, random_labels
from sketch_plugin.training.adversarial import Adversarial
from sketch_plugin.training.augmentation import photo_transforms
from sketch_plugin.training.critic import Critic, Reals
from sketch_plugin.training.run import Method, Run


def real_photos(run: Run) -> Reals:
    """Those of `--data`; without it, the untouched source generator stands for its training set."""
    config, source = run.config, run.source_generator

    def generated(step: int) -> tuple[Tensor, Tensor]:
        labels = random_labels(source, config.batch)
        # Mixed like the fakes, or the critic would learn to spot style mixing.
        return source.synthesis(mixed_ws(source, labels, config.sketch_mixing)), labels

    draw: Reals = generated
    if run.photos is not None:
        draw = PhotoBatches(run.photos, config.batch, config.seed, config.subset, config.workers)

    def reals(step: int) -> tuple[Tensor, Tensor]:
        photos, labels = (tensor.to(run.device) for tensor in draw(step))
        if config.mirror:
            flipped = torch.rand(len(photos), 1, 1, 1, device=run.device) < 0.5
            photos = torch.where(flipped, photos.flip(3), photos)
        return photos, labels

    return reals


def photo_critic(run: Run, weight: float) -> Critic:
    return Critic(run, "", weight, real_photos(run), photo_transforms(run.config.augpipe))


def photo_method(run: Run) -> Method:
    critic = photo_critic(run, 1.0)
    return Adversarial(run, [critic], critic)
