"""The two stages of training: the auto-encoders, then everything from codes to photos."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.adam import Adam
from sketch_plugin.devices import seed_globally
from sketch_plugin.errors import UserError
from sketch_plugin.faces.critic import FeatureCritic
from sketch_plugin.faces.networks import (
    Discriminator,
    Encoders,
    InkDecoders,
    mixed_precision,
    tones_of,
)
from sketch_plugin.faces.projection import project
from sketch_plugin.faces.roughening import Batch
from sketch_plugin.sampling import derived_seed
from torch_utils_ext.graphs import Replayed

_WARM_UP_STEPS = 40
# The GAN loss comes in over these. At full weight it buries a young generator's face in texture.
_ADVERSARY_STEPS = 400
_GPU_STEPS_BETWEEN_WAITS = 8


class Stage(ABC):
    optimisers: list[Adam]
    losses: tuple[str, ...]

    @abstractmethod
    def step(self, batch: Batch, lr: Tensor) -> Tensor:
        """Returns the values of `losses`. Must not wait for the device."""


class EmbeddingStage(Stage):
    """The paper's squared error, but from a rough sketch to the complete one.

    A code then stands for the likely whole of what was drawn, and a sparse drawing's neighbours
    are faces of its shape, not those with the least ink.
    """

    losses = ("sketch",)

    def __init__(self, encoders: Encoders, decoders: InkDecoders) -> None:
        self._encoders, self._decoders = encoders.train(), decoders.train()
        self.optimisers = [Adam([*encoders.parameters(), *decoders.parameters()], (0.9, 0.99))]

    def errors(self, sketches: Tensor, complete: Tensor) -> Tensor:
        """[5]: each component's mean squared error, with ink as 1 on 0."""
        with mixed_precision(sketches.device):
            decoded = self._decoders(self._encoders(sketches))
        pairs = zip(decoded, self._encoders.layout.cut(complete), strict=True)
        return torch.stack([F.mse_loss(ink.float(), (1 - part) / 2) for ink, part in pairs])

    def step(self, batch: Batch, lr: Tensor) -> Tensor:
        loss = self.errors(batch.rough, batch.complete).mean()
        loss.backward()
        self.optimisers[0].step(lr)
        return loss.detach()[None]


class PhotoStage(Stage):
    """Least-squares GAN, with L1 distances in pixels, the discriminator's layers and a ResNet's."""

    losses = ("pixels", "features", "perceptual", "generator", "discriminator")

    def __init__(
        self,
        inputs: Callable[[Batch], Tensor],
        mapping: nn.Module,
        synthesis: nn.Module,
        discriminator: Discriminator,
        critic: FeatureCritic,
        likeness: float,
    ) -> None:
        self._inputs, self._likeness = inputs, likeness
        self._mapping, self._synthesis = mapping.train(), synthesis.train()
        self._discriminator, self._critic = discriminator.train(), critic
        sides = nn.ModuleList([mapping, synthesis]), nn.ModuleList([discriminator, critic])
        self.optimisers = [Adam(side.parameters(), (0.5, 0.99)) for side in sides]

    def step(self, batch: Batch, lr: Tensor) -> Tensor:
        inputs = self._inputs(batch)
        with mixed_precision(inputs.device):
            condition = self._mapping(inputs, tones_of(batch.photos))
            photos = self._synthesis(condition)
            scales = self._discriminator(condition.detach(), batch.photos, photos)
            perceptual, heads = self._critic(batch.photos, photos)
        layers = (pair for real, fake in scales for pair in zip(real[:-1], fake[:-1], strict=True))
        features = torch.stack([(made - true.detach()).abs().mean() for true, made in layers])
        pixels, features = F.l1_loss(photos.float(), batch.photos), features.float().mean()
        # Each kind of judge has the say of three, however many there are.
        judged = _least_squares([(real[-1], fake[-1]) for real, fake in scales])
        generator, discriminator = 3 * (judged + _least_squares(heads))
        # One pass through the discriminator serves both sides.
        ramp = (self.optimisers[0].state_dict()["steps"][0] / _ADVERSARY_STEPS).clamp(max=1)
        total = ramp * generator + self._likeness * (pixels + features + 2 * perceptual)
        total.backward(inputs=self.optimisers[0].weights, retain_graph=True)
        discriminator.backward(inputs=self.optimisers[1].weights)
        for optimiser in self.optimisers:
            optimiser.step(lr)
        return torch.stack([pixels, features, perceptual, generator, discriminator]).detach()


def _least_squares(scores: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The generator's and the discriminator's loss, as means over (real, fake) scores."""

    def error(values: Tensor, wanted: int) -> Tensor:
        return (values.float() - wanted).square().mean()

    losses = [
        torch.stack([error(fake, 1), error(real, 1) + error(fake, 0)]) for real, fake in scores
    ]
    return torch.stack(losses).mean(0)


def partly_projected(encoders: Encoders, bank: Tensor | None) -> Callable[[Batch], Tensor]:
    """Half are the codes of complete sketches, from which the generator learns what lines mean.

    The rest are as drawing will give them: of rough sketches, and moved towards other faces'.
    Never trained on such blends, it would have no reason to make them sharp. With no bank, none
    are moved.
    """
    encoders.eval()

    @torch.no_grad()
    def codes_of(batch: Batch) -> Tensor:
        sliders = (torch.rand(len(batch.rows), 1, 1, device=batch.rows.device) * 4 - 2).clamp(0, 1)
        with mixed_precision(batch.rough.device):
            codes = encoders(torch.where(sliders[..., None] > 0, batch.rough, batch.complete))
        return codes if bank is None else codes.lerp(project(codes, bank, own=batch.rows), sliders)

    return codes_of


@dataclass
class Allowance:
    """A stage's length, in steps or else in seconds, and how much of it is spent."""

    total_seconds: float
    total_steps: int = 0
    seconds: float = 0
    steps: int = 0

    @property
    def spent(self) -> float:
        if self.total_steps:
            return self.steps / self.total_steps
        return min(self.seconds / self.total_seconds, 1)


def practise(
    stage: Stage, batches: Callable[[], Batch], allowance: Allowance, peak_lr: float, seed: int
) -> Iterator[dict[str, float]]:
    """Trains until the allowance is spent, and yields the losses whenever stopping is safe."""
    lr = torch.zeros([], device=stage.optimisers[0].weights[0].device)
    step = Replayed(lambda: stage.step(batches(), lr), lr.device)
    started: float | None = None
    while allowance.spent < 1:
        count = _GPU_STEPS_BETWEEN_WAITS if lr.is_cuda else 1
        if allowance.total_steps:
            count = min(count, allowance.total_steps - allowance.steps)
        # Randomness follows from the step's number, so continuing needs no generator's state.
        seed_globally(derived_seed(seed, allowance.steps), lr.device)
        warmed = (allowance.steps + 1) / _WARM_UP_STEPS
        lr.fill_(peak_lr * min(warmed, 1, 2 * (1 - allowance.spent)))
        losses = [step() for _ in range(count)][-1].tolist()
        allowance.steps += count
        # The clock starts after the first steps, which on a GPU spend seconds loading kernels.
        started = started or time.monotonic() - allowance.seconds
        allowance.seconds = time.monotonic() - started
        if not all(map(math.isfinite, losses)):
            raise UserError(f"the loss is not finite by step {allowance.steps}: try a lower --lr")
        yield dict(zip(stage.losses, losses, strict=True))
