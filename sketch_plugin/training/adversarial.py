"""The adversarial step: a generator against one or more critics, with StyleGAN2's schedule."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin import ranks
from sketch_plugin.sampling import mixed_latents, mixed_ws
from sketch_plugin.training.critic import Critic
from sketch_plugin.training.phase import Gradients, Phase, Player
from sketch_plugin.training.run import LossTerm, Method, Run
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import use_ops

_R1_INTERVAL = 16
_PATH_LENGTH_INTERVAL = 4
_PATH_LENGTH_DECAY = 0.01


def trained_part(generator: Generator, freeze_synthesis: bool) -> nn.Module:
    return generator.mapping if freeze_synthesis else generator


class Adversarial(Method):
    """Both players take their gradients from one forward pass, and then step together."""

    def __init__(self, run: Run, critics: Sequence[Critic], photo_critic: Critic | None) -> None:
        config = run.config
        self.run, self.critics = run, critics
        self.discriminator = photo_critic.network if photo_critic else None
        self.live = run.trainee()
        self.generator = run.trainee() if config.ema_kimg else self.live
        trained = trained_part(self.live, config.freeze_synthesis)
        self.shift: Tensor | None = None
        if config.sketch_w_shift:
            self.shift = nn.Parameter(torch.zeros(self.live.w_dim, device=run.device))
            trained = nn.ParameterList([self.shift])
        trained.requires_grad_(True)
        self.averaged = trained_part(self.generator, config.freeze_synthesis)
        self.path_length = torch.zeros([], device=run.device)
        self.loss_terms: dict[str, LossTerm] = {}
        for terms in run.hook.sketchgan_loss_terms(run=run):
            self.loss_terms.update(terms)
        g_interval = _PATH_LENGTH_INTERVAL if config.sketch_path_length else None
        d_interval = _R1_INTERVAL if config.gamma else None
        networks = nn.ModuleList(critics)
        self.g = Player(trained.parameters(), config.sketch_lr, g_interval)
        self.d = Player(networks.parameters(), config.sketch_lr, d_interval)
        pipes = [critic.augment for critic in critics]
        penalties = [hook.function for hook in run.hook.sketchgan_r1.get_hookimpls()]
        others = filter(None, [run.extractor, *self.loss_terms.values()])
        gradients = Gradients([self.d, self.g])
        self._main = Phase(run, self._play, gradients, [self.d, self.g], *pipes, *others)
        self._r1 = Phase(run, self._penalise_critics, gradients, [self.d], *pipes, *penalties)
        self._path = Phase(run, self._penalise_path_length, gradients, [self.g])
        self._stateful: dict[str, Any] = {
            "generator": trained,
            "critics": networks,
            "generator_adam": self.g.adam,
            "critics_adam": self.d.adam,
        }
        if config.ema_kimg:
            self._stateful["average"] = self.averaged

    def step(self, index: int) -> None:
        config, mine = self.run.config, ranks.share(self.run.config.batch)
        # Drawn for the whole batch, so that any number of ranks sees the same samples.
        reals = list(chain.from_iterable(critic.reals(index) for critic in self.critics))
        z, second = mixed_latents(self.live, config.batch, config.sketch_mixing)
        self.run.seed_rank(index)
        reports = self._main(z[mine], second, *reals)
        if config.gamma and index % _R1_INTERVAL == 0:
            self._r1(*reals)
        if config.sketch_path_length and index % _PATH_LENGTH_INTERVAL == 0:
            labels = reals[-1][: (len(reals[-1]) + 1) // 2]
            latents = mixed_latents(self.live, len(labels), config.sketch_mixing)
            lengths = self._path(*latents, labels)["Loss/path_length"]
            self.path_length.lerp_(lengths.mean(), _PATH_LENGTH_DECAY)
        for critic in self.critics:
            critic.adapt(index, reports[critic.statistic("Loss/signs/real")])
        if config.ema_kimg:
            self._average(index)

    def _with_critics(self, reals: Sequence[Tensor]) -> Iterator[tuple[Critic, Tensor, Tensor]]:
        """`reals` has images and labels for each in turn."""
        return zip(self.critics, reals[::2], reals[1::2], strict=True)

    def _ws(self, z: Tensor, second: Tensor, labels: Tensor) -> Tensor:
        ws = mixed_ws(self.live, z, second, labels)
        return ws + self.shift if self.shift is not None else ws

    def _play(self, z: Tensor, second: Tensor, *reals: Tensor) -> None:
        """The non-saturating loss of each critic, weighted: equations 1 to 3 of the paper."""
        report = self.run.statistics.report
        # The last critic's real labels, so that classes are as frequent as among the photos.
        labels = reals[-1]
        real_loss = fake_loss = g_loss = torch.zeros([], device=z.device)
        # Real images go first and alone, so that their graphs are gone before the large one exists.
        for critic, images, real_labels in self._with_critics(reals):
            real_loss = real_loss + self._judge_reals(critic, images, real_labels)
        fakes = self.live.synthesis(self._ws(z, second, labels))
        # Each critic's graph, too, is gone before the next: it leaves only its pull on the fakes.
        pull = torch.zeros_like(fakes)
        for critic in self.critics:
            own, opposed, its_pull = self._judge_fakes(critic, fakes, labels)
            fake_loss, g_loss, pull = fake_loss + own, g_loss + opposed, pull + its_pull
        objective = (fakes * pull).sum()
        for name, term in self.loss_terms.items():
            loss = term(self.live, fakes)
            report(f"Loss/G/{name}", loss)
            g_loss, objective = g_loss + loss.detach(), objective + loss
        report("Loss/G/loss", g_loss)
        report("Loss/D/loss", real_loss + fake_loss)
        objective.backward(inputs=self.g.weights)

    def _judge_reals(self, critic: Critic, images: Tensor, labels: Tensor) -> Tensor:
        loss = critic.weight * F.softplus(-critic.judge("real", images, labels)).mean()
        loss.backward()
        return loss.detach()

    def _judge_fakes(self, critic: Critic, fakes: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        """The critic's loss, the generator's, and the latter's gradient for the fakes."""
        seen = fakes.detach().requires_grad_()
        logits = critic.judge("fake", critic.view(seen), labels)
        own, opposed = (critic.weight * F.softplus(s * logits).mean() for s in (1, -1))
        # Naming the inputs prunes each pass to what that player needs.
        own.backward(inputs=self.d.weights, retain_graph=True)
        return own.detach(), opposed.detach(), *torch.autograd.grad(opposed, seen)

    def _penalise_critics(self, *reals: Tensor) -> None:
        for critic, images, labels in self._with_critics(reals):
            gamma, gain = self.run.config.gamma, _R1_INTERVAL * critic.weight
            self.run.hook.sketchgan_r1(
                critic=critic, reals=images, labels=labels, gamma=gamma, gain=gain
            )

    def _penalise_path_length(self, z: Tensor, second: Tensor, labels: Tensor) -> None:
        report, weight = self.run.statistics.report, self.run.config.sketch_path_length
        ws = self._ws(z, second, labels)
        fakes = self.live.synthesis(ws)
        probe = torch.randn_like(fakes) / self.live.img_resolution
        (gradients,) = torch.autograd.grad(fakes, ws, probe, create_graph=True)
        lengths = gradients.square().sum(2).mean(1).sqrt()
        usual = self.path_length.lerp(lengths.detach().mean(), _PATH_LENGTH_DECAY)
        penalty = (lengths - usual).square()
        report("Loss/path_length", lengths)
        report("Loss/pl_penalty", penalty)
        report("Loss/G/reg", penalty * weight)
        (penalty.mean() * weight * _PATH_LENGTH_INTERVAL).backward()

    @torch.no_grad()
    def _average(self, index: int) -> None:
        config = self.run.config
        half_life = config.ema_kimg * 1000
        if config.ema_rampup:
            half_life = min(half_life, (index + 1) * config.batch * config.ema_rampup)
        averages: list[Tensor] = list(self.averaged.parameters())
        torch._foreach_lerp_(averages, self.g.weights, 1 - 0.5 ** (config.batch / half_life))

    def for_snapshot(self) -> Generator:
        if self.shift is None:
            return self.generator
        shifted = self.run.source.shifted(self.shift.detach()).generator()
        return use_ops(shifted.to(self.run.device), self.run.ops)

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._stateful.items()}
        return {**state, "path_length": self.path_length}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful.items():
            part.load_state_dict(state[name])
        self.path_length.copy_(state["path_length"])
