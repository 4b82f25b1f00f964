"""The adversarial step: a generator against one or more critics, with StyleGAN2's schedule."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.sampling import mixed_ws
from sketch_plugin.training.adam import Adam
from sketch_plugin.training.critic import Critic
from sketch_plugin.training.run import LossTerm, Method, Run
from torch_utils_ext.networks import Generator

_R1_INTERVAL = 16
_PATH_LENGTH_INTERVAL = 4
_PATH_LENGTH_DECAY = 0.01
_GRADIENT_LIMIT = 1e5


def trained_part(generator: Generator, freeze_synthesis: bool) -> nn.Module:
    return generator.mapping if freeze_synthesis else generator


class _Player:
    """Adam over the trainable weights. A lazy penalty adds steps, which its settings allow for."""

    def __init__(self, weights: Iterable[Tensor], lr: float, penalty_interval: int | None) -> None:
        share = penalty_interval / (penalty_interval + 1) if penalty_interval else 1.0
        self.adam, self.lr = Adam(weights, (0.0, 0.99**share)), lr * share
        self.weights = self.adam.weights

    def update(self) -> None:
        for weight in self.weights:
            if weight.grad is not None:
                weight.grad.nan_to_num_(0, _GRADIENT_LIMIT, -_GRADIENT_LIMIT)
        self.adam.step(self.lr)


class Adversarial(Method):
    """Both players take their gradients from one forward pass, and then step together."""

    def __init__(self, run: Run, critics: Sequence[Critic], photo_critic: Critic | None) -> None:
        config = run.config
        self.run, self.critics = run, critics
        self.discriminator = photo_critic.network if photo_critic else None
        self.live = run.new_generator()
        self.generator = copy.deepcopy(self.live) if config.ema_kimg else self.live
        trained = trained_part(self.live, config.freeze_synthesis).requires_grad_(True)
        self.averaged = trained_part(self.generator, config.freeze_synthesis)
        self.path_length = torch.zeros([], device=run.device)
        self.loss_terms: dict[str, LossTerm] = {}
        for terms in run.hook.sketchgan_loss_terms(run=run):
            self.loss_terms.update(terms)
        g_interval = _PATH_LENGTH_INTERVAL if config.sketch_path_length else None
        d_interval = _R1_INTERVAL if config.gamma else None
        networks = nn.ModuleList(critics)
        self.g = _Player(trained.parameters(), config.sketch_lr, g_interval)
        self.d = _Player(networks.parameters(), config.sketch_lr, d_interval)
        self._stateful: dict[str, Any] = {
            "generator": trained,
            "critics": networks,
            "generator_adam": self.g.adam,
            "critics_adam": self.d.adam,
        }
        if config.ema_kimg:
            self._stateful["average"] = self.averaged

    def step(self, index: int) -> None:
        config = self.run.config
        batches = [critic.reals(index) for critic in self.critics]
        # The last critic's real labels, so that classes are as frequent as among the photos.
        labels = batches[-1][1]
        self._play(batches, labels)
        if config.gamma and index % _R1_INTERVAL == 0:
            for critic, (reals, real_labels) in zip(self.critics, batches, strict=True):
                gain = _R1_INTERVAL * critic.weight
                self.run.hook.sketchgan_r1(
                    critic=critic, reals=reals, labels=real_labels, gamma=config.gamma, gain=gain
                )
            self.d.update()
        if config.sketch_path_length and index % _PATH_LENGTH_INTERVAL == 0:
            self._regularise_path_length(labels[: (config.batch + 1) // 2])
        for critic in self.critics:
            critic.adapt(index)
        if config.ema_kimg:
            self._average(index)

    def _play(self, batches: Sequence[tuple[Tensor, Tensor]], labels: Tensor) -> None:
        """The non-saturating loss of each critic, weighted: equations 1 to 3 of the paper."""
        report = self.run.statistics.report
        real_loss = fake_loss = g_loss = torch.zeros([], device=labels.device)
        # Real images go first and alone, so that their graphs are gone before the large one exists.
        for critic, batch in zip(self.critics, batches, strict=True):
            loss = critic.weight * F.softplus(-critic.judge("real", *batch)).mean()
            loss.backward()
            real_loss = real_loss + loss.detach()
        fakes = self.live.synthesis(mixed_ws(self.live, labels, self.run.config.sketch_mixing))
        for critic in self.critics:
            logits = critic.judge("fake", critic.view(fakes), labels)
            fake_loss = fake_loss + critic.weight * F.softplus(logits).mean()
            g_loss = g_loss + critic.weight * F.softplus(-logits).mean()
        for name, term in self.loss_terms.items():
            loss = term(self.live, fakes)
            report(f"Loss/G/{name}", loss)
            g_loss = g_loss + loss
        report("Loss/G/loss", g_loss)
        report("Loss/D/loss", real_loss + fake_loss)
        # Naming the inputs prunes each pass to what that player needs.
        fake_loss.backward(inputs=self.d.weights, retain_graph=True)
        g_loss.backward(inputs=self.g.weights)
        self.d.update()
        self.g.update()

    def _regularise_path_length(self, labels: Tensor) -> None:
        config = self.run.config
        ws = mixed_ws(self.live, labels, config.sketch_mixing)
        fakes = self.live.synthesis(ws)
        probe = torch.randn_like(fakes) / self.live.img_resolution
        (gradients,) = torch.autograd.grad(fakes, ws, probe, create_graph=True)
        lengths = gradients.square().sum(2).mean(1).sqrt()
        self.path_length.lerp_(lengths.detach().mean(), _PATH_LENGTH_DECAY)
        penalty = (lengths - self.path_length).square()
        self.run.statistics.report("Loss/pl_penalty", penalty)
        self.run.statistics.report("Loss/G/reg", penalty * config.sketch_path_length)
        (penalty.mean() * config.sketch_path_length * _PATH_LENGTH_INTERVAL).backward()
        self.g.update()

    @torch.no_grad()
    def _average(self, index: int) -> None:
        config = self.run.config
        half_life = config.ema_kimg * 1000
        if config.ema_rampup:
            half_life = min(half_life, (index + 1) * config.batch * config.ema_rampup)
        for average, weight in zip(self.averaged.parameters(), self.g.weights, strict=True):
            average.lerp_(weight, 1 - 0.5 ** (config.batch / half_life))

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._stateful.items()}
        return {**state, "path_length": self.path_length}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful.items():
            part.load_state_dict(state[name])
        self.path_length.copy_(state["path_length"])
