"""From sketches to the set of w that the tuned model should make."""

import logging

import torch
from torch import Tensor

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.target import Target
from sketch_plugin.training.fast.fit import Chosen
from sketch_plugin.training.fast.surrogate import Surrogate
from sketch_plugin.training.run import Replayer

logger = logging.getLogger(__name__)

# In sizes of the bank: the latents that the surrogate sifts, and those of them that are described.
_POOL, _SHORTLIST = 8, 1 / 8
_POOL_BATCH = 4096
# The surrogate errs, so it lets through this many for each that is wanted.
_OVERDRAW = 4
_FEWEST_CHOSEN, _ALL_CHOSEN = 0.002, 8192
_COLOUR_SHARE = 0.15


class Search:
    """The bank tells how common matches are, and teaches a surrogate. That picks from a pool far
    larger than the bank, and the matcher checks what it picked."""

    def __init__(
        self, bank: Bank, samples: Samples, target: Target, colours: Tensor | None
    ) -> None:
        self.bank, self.samples, self.target, self.colours = bank, samples, target, colours
        self.groups = len(target.masses)

    def _scores(self, samples: Samples) -> Tensor:
        """[N, groups], and one more column for colour if there is a reference picture."""
        scores = self.target.scores(samples.points)
        if self.colours is not None:
            known, overlap = (each.colours @ self.colours.T for each in (self.samples, samples))
            scores = torch.cat([scores, (overlap - known.mean()) / (known.std() + 1e-6)], 1)
        return scores.to(samples.w.device)

    def run(self, strength: float, replayed: Replayer) -> Chosen:
        samples, masses = self.samples, self.target.masses
        scores = self._scores(samples)
        own = scores[:, : self.groups].cpu()
        shares = (own >= self.target.cuts(own.topk(4, 0).values.mean(0), strength)).float().mean(0)
        logger.info("Matches: %.1f%% of the samples.", 100 * shares @ masses)
        shapes = self.target.shapes(samples.points).to(scores.device)
        surrogate = Surrogate(samples.w, scores, shapes, replayed)
        with torch.no_grad():
            z, labels, guesses = self._pool(surrogate)
            picks = [
                self._pick(z, labels, guesses, group, max(float(share), _FEWEST_CHOSEN))
                for group, share in enumerate(shares)
            ]
            rows = torch.cat(
                [
                    best[torch.randint(len(best), [int(_ALL_CHOSEN * mass)], device=best.device)]
                    for best, mass in zip(picks, masses, strict=True)
                ]
            )
            distinct, places = rows.unique(return_inverse=True)
            w = self.bank.generator.mapping.w(z[distinct], labels[distinct])
        return Chosen(w[places], labels[rows], surrogate)

    def _pool(self, surrogate: Surrogate) -> tuple[Tensor, Tensor, Tensor]:
        """Latents, labels, and the surrogate's word on them."""
        z, labels = self.bank.inputs(_POOL * max(self.bank.size, _POOL_BATCH), 1)
        batches = zip(z.split(_POOL_BATCH), labels.split(_POOL_BATCH), strict=True)
        with torch.autocast(
            z.device.type, torch.bfloat16, self.bank.matcher.precision == torch.bfloat16
        ):
            guesses = [surrogate(self.bank.generator.mapping.w(*batch)) for batch in batches]
        return z, labels, torch.cat(guesses)[:, : surrogate.score_count].float()

    def _pick(self, z: Tensor, labels: Tensor, guesses: Tensor, group: int, share: float) -> Tensor:
        """Rows of the pool that are among the best `share` for that group."""
        wider = min(_OVERDRAW * share, 1)
        rows = _top(guesses[:, group], labels, wider)
        if self.colours is not None:
            rows = rows[_top(guesses[rows, -1], labels[rows], _COLOUR_SHARE)]
        most = max(int(_SHORTLIST * self.bank.size * self.target.masses[group]), 256)
        rows = rows[torch.randperm(len(rows), device=rows.device)[:most]]
        checked = self.bank.describe(self.bank.generator.mapping.w(z[rows], labels[rows]))
        return rows[_top(self._scores(checked)[:, group], labels[rows], share / wider)]


def _top(scores: Tensor, labels: Tensor, share: float) -> Tensor:
    """Indices of the best share within each class, so that no class dies out."""
    classes = labels.argmax(1) if labels.shape[1] else torch.zeros_like(scores, dtype=torch.long)
    order = scores.argsort(descending=True)
    by_class = order[classes[order].argsort(stable=True)].split(classes.bincount().tolist())
    return torch.cat([rows[: int(len(rows) * share) + 1] for rows in by_class])
