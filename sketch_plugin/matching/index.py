"""The part of matching that depends on the bank alone. One serves any number of `Matcher`s:
`Samples.index` keeps it."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.foreground import Foreground
from sketch_plugin.matching.layout import drawn_layout, has_background, subject_layout


@dataclass(frozen=True)
class Recipe:
    weights: dict[str, float]
    """How much each description counts."""
    whitening: float
    """From 0 to 1: how far the bank's main variations are played down beside its lesser ones."""
    cut: float
    """The share of the best score that a match needs. Whitening lengthens the scores' tail."""
    example_rounds: int
    may_mirror: bool
    lays_out: bool


# For a model of one centred object, where a drawing's proportions are not to be trusted.
OBJECTS = Recipe(
    {"boxed/fine edges": 2, "boxed/resnet": 1, "drawn/coarse edges": 1, "drawn/silhouette": 0.5},
    whitening=0.1,
    cut=0.79,
    example_rounds=2,
    may_mirror=True,
    lays_out=False,
)
# For scenes, where place and size would drown the rest, and chance makes matches look one-sided.
SCENES = Recipe(
    {"drawn/fine edges": 1, "drawn/resnet": 0.5, "drawn/ink": 0.5, "drawn/reach": 1},
    whitening=0.5,
    cut=0.66,
    example_rounds=0,
    may_mirror=False,
    lays_out=True,
)

_STATISTICS_SAMPLES, _TAUGHT = 8192, 1024
_SMALLEST_SUBJECT = 0.02
_PART_AXES, _SHAPE_AXES = 96, 32
# Brings a layout to the size of the other descriptions, and its square to well below.
_LAYOUT_SCALE, _SQUARE_SCALE = 0.3, 0.01
# For each column of a layout. At 1 the score is minus the squared distance from what was drawn.
# The bank is denser on the ordinary side of a place or a lean, so the nearest samples would on
# average fall short of it.
_CURVATURES = torch.tensor([0.9, 0.9, 1, 1, 1, 0.5, 0.5])
# The standard deviation of the other descriptions' score, in those squared units.
_LINES_WEIGHT = 1.2


def _main_axes(centred: Tensor, count: int, whitening: float) -> Tensor:
    """[D, count], each divided by that power of its spread."""
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    spreads = (variances[-count:] / (variances[-1] + 1e-12)).clamp(min=0).sqrt()
    return axes[:, -count:] * (spreads + 0.03) ** -whitening


class Index:
    """Makes samples points, and sketches directions, in a space where a dot product is a score."""

    samples: Tensor
    """[N, D]: the points of the bank's first few thousand samples."""

    edges: Tensor
    """Their fine edge histograms, which `edges_name` names in a description."""

    def __init__(self, bank: Chunk) -> None:
        self.recipe = OBJECTS if bank["alone"].float().mean() > 0.5 else SCENES
        self._bank, self._weights = bank, self.recipe.weights
        # Photos that no generator made have no layout.
        self._lays_out = self.recipe.lays_out and "layout" in bank
        names = [*self._weights, *["layout"] * self._lays_out]
        known = {name: bank[name][:_STATISTICS_SAMPLES].float() for name in names}
        self._means = {name: values.mean(0) for name, values in known.items()}
        self._axes = {
            name: _main_axes(
                F.normalize(known[name] - self._means[name]), _PART_AXES, self.recipe.whitening
            )
            for name in self._weights
        }
        points = self._uncentred(known)
        self._centre = points.mean(0)
        self.samples = points - self._centre
        self._covariance = self.samples.T.cov()
        self.edges_name = next(name for name in self._weights if name.endswith("fine edges"))
        self.edges = known[self.edges_name]

    def _parts(self, described: Chunk) -> list[Tensor]:
        return [
            F.normalize((described[name].float() - self._means[name]) @ self._axes[name])
            * weight**0.5
            for name, weight in self._weights.items()
        ]

    def _uncentred(self, described: Chunk) -> Tensor:
        parts = self._parts(described)
        if self._lays_out:
            layout = described["layout"].float() - self._means["layout"]
            square = layout.square() @ _CURVATURES[:, None]
            parts += [layout * _LAYOUT_SCALE, square * _SQUARE_SCALE]
        return torch.cat(parts, 1)

    def project(self, described: Chunk, directions: Tensor) -> Tensor:
        """[N, K] for directions [K, D], a slice of the samples at a time."""
        slices = zip(*(described[name].split(1024) for name in self._means), strict=True)
        chunks = (dict(zip(self._means, values, strict=True)) for values in slices)
        return torch.cat([(self._uncentred(c) - self._centre) @ directions.T for c in chunks])

    def cosines(self, sketches: Chunk) -> Tensor:
        """[samples, sketches], summed over descriptions. Unlike scores, two sketches' compare."""
        parts = torch.cat(self._parts(sketches), 1)
        parts = F.pad(parts, [0, len(self._centre) - parts.shape[1]])
        return self.samples @ parts.T + self._centre @ parts.T

    def standardised(self, directions: Tensor) -> Tensor:
        """Scaled so that the bank's scores have a standard deviation of 1."""
        return directions / self.spreads(directions)[:, None]

    def spreads(self, directions: Tensor) -> Tensor:
        """The standard deviation of the bank's scores along each."""
        return (directions @ self._covariance * directions).sum(1).clamp(min=1e-12).sqrt()

    def directions(self, sketches: Chunk) -> Tensor:
        """[sketches, D]. A score falls by 1 where a layout is off by as much as people's are."""
        width, start = len(self._centre), 0
        total = torch.zeros(len(sketches["alone"]), width)
        # Each description gets the say that its weight gives it, however much its cosines spread.
        for part, weight in zip(self._parts(sketches), self._weights.values(), strict=True):
            end = start + part.shape[1]
            total += weight * self.standardised(F.pad(part, [start, width - end]))
            start = end
        total = _LINES_WEIGHT * self.standardised(total)
        if self._lays_out:
            layout, known = self._layouts(sketches["small ink"])
            total[known, start:-1] = 2 * (layout - self._means["layout"])[known] / _LAYOUT_SCALE
            total[known, -1] = -1 / _SQUARE_SCALE
        return total

    def _layouts(self, ink: Tensor) -> tuple[Tensor, Tensor]:
        """Each sketch's, and whether a subject was found in it at all."""
        layout, cluttered = drawn_layout(ink), has_background(ink)
        known = ~cluttered
        if cluttered.any():
            masks = self._foreground(ink[cluttered])
            layout[cluttered] = subject_layout(masks)
            known[cluttered] = masks.mean([1, 2, 3]) > _SMALLEST_SUBJECT
        return layout, known

    @cached_property
    def _foreground(self) -> Foreground:
        return Foreground(*(self._bank[name][:_TAUGHT] / 255 for name in ("small ink", "subject")))

    @cached_property
    def shape_directions(self) -> Tensor:
        """[32, D]: the bank's main variations."""
        axes = _main_axes(self.samples, _SHAPE_AXES, whitening=0.5)
        return axes.T / ((self.samples @ axes).std() + 1e-6)

    @cached_property
    def centred_edges(self) -> tuple[Tensor, Tensor]:
        """The mean of `edges`, and each one's direction from it."""
        mean = self.edges.mean(0)
        return mean, F.normalize(self.edges - mean)
