"""A discriminator with its own real images, augmentation and ADA state."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sketch_plugin.training.run import Run
from torch_utils_ext.networks import Activated, Discriminator

Images = Callable[[Tensor], Tensor]
Reals = Callable[[int], tuple[Tensor, Tensor]]
"""From a step's number to this rank's share of its real images and labels, on the device."""

_ADA_INTERVAL = 4
# The host's pace for a resumed run: p can cross its whole range in this many images.
_ADA_IMAGES = 100_000
# A few sketches are always overfitted, so p would climb for ever; near 1 the transforms leak.
ADA_MAX_P = 0.8


def _unchanged(images: Tensor) -> Tensor:
    return images


class Critic(nn.Module):
    p: Tensor
    real_signs: Tensor

    def __init__(
        self,
        run: Run,
        name: str,
        weight: float,
        reals: Reals,
        transforms: frozenset[str],
        view: Images = _unchanged,
        jitter: Images = _unchanged,
        afresh: bool = False,
    ) -> None:
        """`view` turns generated photos into what this critic judges; `jitter` is always applied.

        Statistics bear the host's names, with `name` as their second part unless it is empty.
        """
        super().__init__()
        self.run, self.name, self.weight = run, name, weight
        self.reals, self.view, self.jitter = reals, view, jitter
        self.network = _with_frozen_layers(run.new_discriminator(afresh), run.config.freezed)
        self.register_buffer("p", torch.tensor(run.config.p or 0.0, device=run.device))
        self.register_buffer("real_signs", torch.zeros([], device=run.device))
        self.augment: Images = _unchanged
        if run.config.aug in ("ada", "fixed"):
            self.augment = run.hook.sketchgan_augmentation(transforms=transforms, p=self.p)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        images = self.augment(self.jitter(images))
        return self.network(images.expand(-1, self.network.img_channels, -1, -1), labels)

    def statistic(self, name: str) -> str:
        group, rest = name.split("/", 1)
        return "/".join(filter(None, [group, self.name, rest]))

    def report(self, name: str, values: Tensor) -> None:
        self.run.statistics.report(self.statistic(name), values)

    def judge(self, kind: str, images: Tensor, labels: Tensor) -> Tensor:
        logits = self(images, labels)
        self.report(f"Loss/scores/{kind}", logits)
        self.report(f"Loss/signs/{kind}", logits.detach().sign())
        return logits

    def adapt(self, step: int, real_signs: Tensor) -> None:
        """ADA: more augmentation while this critic is too sure of its real images."""
        config = self.run.config
        if config.aug == "ada":
            self.real_signs += real_signs.mean()
            if (step + 1) % _ADA_INTERVAL == 0:
                direction = (self.real_signs / _ADA_INTERVAL - config.target).sign()
                self.p.add_(direction * config.batch * _ADA_INTERVAL / _ADA_IMAGES)
                self.p.clamp_(0, ADA_MAX_P)
                self.real_signs.zero_()
        self.report("Progress/augment", self.p.clone())


def _with_frozen_layers(network: Discriminator, count: int) -> Discriminator:
    """As the host counts them: convolutions from the input side, never those at 4x4."""
    blocks = [getattr(network, f"b{size}") for size in network.block_resolutions]
    layers = [
        layer for block in blocks for layer in block.children() if isinstance(layer, Activated)
    ]
    network.requires_grad_(True)
    for layer in layers[:count]:
        layer.requires_grad_(False)
    return network


def accumulate_r1(critic: Critic, reals: Tensor, labels: Tensor, gamma: float, gain: float) -> None:
    reals = reals.detach().requires_grad_()
    logits = critic(reals, labels)
    (gradients,) = torch.autograd.grad(logits.sum(), reals, create_graph=True)
    penalty = gradients.square().sum([1, 2, 3])
    critic.report("Loss/r1_penalty", penalty)
    critic.report("Loss/D/reg", penalty * (gamma / 2))
    (penalty.mean() * (gamma / 2 * gain)).backward()
