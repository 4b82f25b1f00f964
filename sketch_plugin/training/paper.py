"""The method of "Sketch Your Own GAN" (Wang, Bau and Zhu, 2021).

One critic compares the user's sketches with sketches extracted from the generator's pictures.
A second keeps those pictures photographic. docs/methods.md lists our departures.
"""

from functools import partial

import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.devices import sent
from sketch_plugin.photos import batch_indices
from sketch_plugin.pictures import to_signed
from sketch_plugin.sampling import random_labels
from sketch_plugin.training.adversarial import Adversarial, trained_part
from sketch_plugin.training.augmentation import sketch_transforms, translate
from sketch_plugin.training.critic import Critic
from sketch_plugin.training.photo_training import photo_critic
from sketch_plugin.training.run import LossTerm, Method, Run
from torch_utils_ext.networks import Generator


def paper_method(run: Run) -> Method:
    config = run.config
    assert run.sketches is not None
    sketches = run.sketches

    def reals(step: int) -> tuple[Tensor, Tensor]:
        mine = ranks.share(config.batch)
        chosen = sketches[batch_indices(len(sketches), config.batch, config.seed, step)[mine]]
        labels = random_labels(run.source_generator, config.batch)[mine]
        return to_signed(sent(chosen, run.device)), labels

    jitter = partial(translate, reach=0 if config.aug == "noaug" else 1 / 8)
    transforms = sketch_transforms(config.augpipe)
    critic = Critic(
        run, "sketch", 1.0, reals, transforms, run.extract, jitter, config.sketch_d_scratch
    )
    if not config.sketch_image_reg:
        return Adversarial(run, [critic], None)
    photos = photo_critic(run, config.sketch_image_reg)
    return Adversarial(run, [critic, photos], photos)


def weight_regulariser(run: Run) -> LossTerm:
    """The mean absolute change of each trained tensor, averaged: the authors' scale for λ."""
    frozen = run.config.freeze_synthesis
    starts = list(trained_part(run.source_generator, frozen).parameters())

    def term(generator: Generator, fakes: Tensor) -> Tensor:
        pairs = zip(trained_part(generator, frozen).parameters(), starts, strict=True)
        changes = torch.stack([(weight - start).abs().mean() for weight, start in pairs])
        return run.config.sketch_weight_reg * changes.mean()

    return term
