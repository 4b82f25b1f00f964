"""What every matcher offers. The `sketchgan_matchers` hook names them.

A matcher makes pictures points and sketches directions, in a space where a dot product is a score.
Tensors go in and come out on the CPU, whatever device does the work.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pluggy
import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.sketches import Drawing


class Description(NamedTuple):
    """What a matcher reads from pictures, and what drafts learn to predict without them."""

    patches: Tensor
    """[N, P, C] for a square grid of P patches, row by row."""
    whole: Tensor
    """[N, D]: what belongs to no one patch."""


@dataclass(frozen=True)
class Examples:
    """Some of the pictures that are to be searched."""

    pictures: Tensor
    """uint8 [N, 1 or 3, S, S], at 128 px at most."""
    features: Callable[[slice], Iterator[Tensor]] | None = None
    """Batches [n, C, s, s] of the generator's features for those rows. Photos have none."""


@dataclass(frozen=True)
class Query:
    """Sketches, as a matcher has understood them. Each field has a row for each."""

    directions: Tensor
    """[K, D]. Scores are log likelihoods, roughly: those of several sketches add."""
    mirrored: Tensor
    """Whether it was turned round, because the pictures face only the other way."""
    likeness: Callable[[Tensor], Tensor]
    """From points [N, D] to [N, K]. Unlike a score it does not depend on what else could be had:
    under 0 a picture is some other thing, and from 1 up it has all that was drawn."""


class Matcher(ABC):
    """Learns once from examples of a model's pictures, or of photos, and then serves for those."""

    settings: Any = None
    """A frozen dataclass of what can be tuned, if anything can. Runs record it."""

    state: Chunk
    """All that `learn` found. It is cached, and set in place of learning again."""

    def __init__(self, device: torch.device, precision: torch.dtype) -> None:
        self.device, self.precision = device, precision

    @abstractmethod
    def learn(self, examples: Examples) -> Description:
        """Sets `state`, and describes the examples. Equal examples give equal results."""

    @abstractmethod
    def describe(self, pictures: Tensor) -> Description:
        """[N, 1 or 3, S, S] in [-1, 1]."""

    @abstractmethod
    def embed(self, description: Description) -> Tensor:
        """Points [N, D], centred on those of the examples."""

    @abstractmethod
    def query(self, drawings: Sequence[Drawing]) -> Query: ...

    def probes(self, points: Tensor) -> Tensor:
        """Directions such as sketches give, on which drafts are tested. `points` are examples'."""
        return points


MatcherFactory = Callable[[torch.device, torch.dtype], Matcher]


def choose_matcher(name: str, hook: pluggy.HookRelay) -> MatcherFactory:
    offers = {
        key: make for offer in reversed(hook.sketchgan_matchers()) for key, make in offer.items()
    }
    if name not in offers:
        raise UserError(
            f"--sketch-matcher: there is no {name!r}; choose from {', '.join(sorted(offers))}"
        )
    return offers[name]
