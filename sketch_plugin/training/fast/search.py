"""From sketches to the set of w that the tuned model should make."""

import logging
from dataclasses import dataclass

import torch
from torch import Tensor

from sketch_plugin.matching.bank import MOST_ROUNDS, Bank, Samples, round_size
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.matcher import Matcher
from sketch_plugin.progress import progress_bar
from sketch_plugin.training.fast.fit import Chosen, Fit
from sketch_plugin.training.fast.surrogate import Surrogate
from sketch_plugin.training.run import Replayer
from torch_utils_ext.networks import Mapping

logger = logging.getLogger(__name__)

_POOL, _POOL_BATCH = 131072, 4096
# At the middle strength: too few matches to fill a pool, and too few to learn from.
_RARE_SHARE, _FEWEST_MATCHES = 0.005, 96
_ROUND_STEPS = 150
_FEWEST_CHOSEN, _ALL_CHOSEN = 0.002, 8192
_COLOUR_SHARE = 0.15


@dataclass(frozen=True)
class Scored:
    w: Tensor
    scores: Tensor
    """[N, groups], and one more column for colour if there is a reference picture."""
    shapes: Tensor

    def __add__(self, other: "Scored") -> "Scored":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Scored(*(torch.cat(pair) for pair in pairs))


class Search:
    def __init__(
        self,
        bank: Bank,
        samples: Samples,
        matcher: Matcher,
        strength: float,
        colours: Tensor | None,
        replayed: Replayer,
    ) -> None:
        self.replayed = replayed
        self.bank, self.matcher, self.strength = bank, matcher, strength
        self.groups, self.colours = len(matcher.masses), colours
        if colours is not None:
            overlap = samples.descriptions["colours"].float() @ colours.T
            self._colour_scale = (overlap.mean(), overlap.std() + 1e-6)
        self.seen = self._scored(samples.w, samples.descriptions)
        # The bank's alone. Were later rounds to raise it, they would chase one sample's quirks.
        self._peak = self.seen.scores[:, : self.groups].topk(4, 0).values.mean(0)

    def _scored(self, w: Tensor, described: Chunk) -> Scored:
        scores, shapes = self.matcher(described)
        if self.colours is not None:
            mean, spread = self._colour_scale
            scores = torch.cat(
                [scores, (described["colours"].float() @ self.colours.T - mean) / spread], 1
            )
        return Scored(w, scores.to(w.device), shapes.to(w.device))

    def _matching_shares(self, latest: Scored, strength: float) -> Tensor:
        """For each group, the share of those samples that match it."""
        cut = self.matcher.cuts(self._peak, strength)
        return (latest.scores[:, : self.groups] >= cut).float().mean(0).cpu()

    def _lacking(self, samples: Scored, share: float) -> bool:
        """A stray sketch, with its small part of the model, is not worth the wait."""
        return bool(self.matcher.masses[self._matching_shares(samples, 0.5) < share].sum() >= 0.25)

    def run(self, mapping: Mapping) -> Chosen:
        """`mapping` is the source's at first. For a rare shape it is left partly tuned."""
        latest = banked = self.seen
        count, rare = round_size(len(banked.w)), self._lacking(banked, _RARE_SHARE)
        for number in range(MOST_ROUNDS + 1):
            share = self._matching_shares(latest, self.strength) @ self.matcher.masses
            logger.info("Matches: %.1f%% of %d samples.", 100 * share, len(latest.w))
            # A tuned mapping has lost variety. Unless the shape is rare, rounds only teach the
            # surrogate, and the choice stays among the source's own.
            pool, sample = (mapping, latest) if rare else (self.bank.generator.mapping, banked)
            chosen = self._choose(pool, self._matching_shares(sample, self.strength), number)
            unlearned = self._lacking(self.seen, _FEWEST_MATCHES / len(self.seen.w))
            if number == MOST_ROUNDS or not (unlearned or self._lacking(latest, _RARE_SHARE)):
                break
            logger.info(
                "Few matches: rendering %d more samples, round %d of at most %d.",
                *(count, number + 1, MOST_ROUNDS),
            )
            fit = self.fit(mapping, chosen, _ROUND_STEPS)
            for step in range(_ROUND_STEPS):
                fit.step(step)
            bar = progress_bar(desc="Rare shape", total=count, unit="sample")
            with torch.no_grad(), bar:
                w = mapping.w(*self.bank.inputs(count, 2, number))
                latest = self._scored(w, self.bank.describe(w, bar.update))
            self.seen += latest
        return chosen

    def fit(self, mapping: Mapping, chosen: Chosen, steps: int) -> Fit:
        return Fit(
            mapping,
            self.bank.generator.mapping,
            chosen,
            steps,
            self.bank.label is not None,
            self.replayed,
        )

    def _choose(self, mapping: Mapping, shares: Tensor, number: int) -> Chosen:
        """The best of a pool far larger than anything rendered, by the surrogate's word."""
        surrogate = Surrogate(self.seen.w, self.seen.scores, self.seen.shapes, self.replayed)
        z, labels = self.bank.inputs(_POOL, 1, number)
        with torch.no_grad():
            batches = zip(z.split(_POOL_BATCH), labels.split(_POOL_BATCH), strict=True)
            scores = torch.cat(
                [surrogate(mapping.w(*b))[:, : surrogate.score_count] for b in batches]
            )
            rows = []
            for group, (share, mass) in enumerate(zip(shares, self.matcher.masses, strict=True)):
                best = _top(scores[:, group], labels, max(float(share), _FEWEST_CHOSEN))
                if self.colours is not None:
                    best = best[_top(scores[best, -1], labels[best], _COLOUR_SHARE)]
                rows.append(
                    best[torch.randint(len(best), [int(_ALL_CHOSEN * mass)], device=best.device)]
                )
            picked = torch.cat(rows)
            return Chosen(mapping.w(z[picked], labels[picked]), labels[picked], surrogate)


def _top(scores: Tensor, labels: Tensor, share: float) -> Tensor:
    """Indices of the best share within each class, so that no class dies out."""
    classes = labels.argmax(1) if labels.shape[1] else torch.zeros_like(scores, dtype=torch.long)
    order = scores.argsort(descending=True)
    by_class = order[classes[order].argsort(stable=True)].split(classes.bincount().tolist())
    return torch.cat([rows[: int(len(rows) * share) + 1] for rows in by_class])
