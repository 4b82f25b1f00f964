"""The built-in matcher. It draws doodles of a model's pictures, and learns from the pairs.

Three terms make a score. The doodles tell how much each is worth on this model.

- Meaning: DINOv2's tokens of the sketch, mapped to those that its picture would have.
- Lines: the directions of strokes, with sketch and picture stretched to their bounding boxes.
- Layout: the subject's place, size and lean.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors.contour import Contour
from sketch_plugin.matching import framing, likeness
from sketch_plugin.matching.dino import GRID, Dino, resized
from sketch_plugin.matching.layout import drawn_layout, subject_layout
from sketch_plugin.matching.linear import principal_axes, ridge
from sketch_plugin.matching.lines import boxed, enclosed, ink_of, stroke_directions
from sketch_plugin.matching.pen import penned
from sketch_plugin.matching.protocol import Description, Examples, Matcher, Query
from sketch_plugin.matching.settings import Settings
from sketch_plugin.pictures import to_signed
from sketch_plugin.progress import progress_bar
from sketch_plugin.sketches import Drawing

_TOKEN_AXES, _MEANING_AXES, _LINE_AXES, _PART_AXES, _SUBJECT_AXES = 96, 384, 96, 4, 64
_BATCH, _PARTS_FITTED, _PROBES = 64, 256, 256
_READINGS, _LOOK_AXES, _ONE_KIND = 3, 48, 0.45
# The bank is denser on the ordinary side of a place or a lean, so the nearest samples would on
# average fall short of it. Under 1, a column's best value lies beyond what was drawn.
_CURVATURES = torch.tensor([0.9, 0.9, 1, 0.5, 0.5])


class _Reading(NamedTuple):
    """Of drawings, on the axes of the pictures' points."""

    meaning: Tensor
    lines: Tensor
    layout: Tensor


def _outlines(pictures: Tensor, size: int) -> Tensor:
    return torch.cat([(1 - Contour()(resized(p, size))) / 2 for p in pictures.split(_BATCH)])


def _grid(patches: Tensor) -> Tensor:
    """[N, P, C] to [N, C, GRID, GRID]."""
    return patches.mT.unflatten(2, (GRID, GRID))


class DoodleMatcher(Matcher):
    settings = Settings()

    @cached_property
    def _dino(self) -> Dino:
        return Dino(self.device, self.precision)

    def describe(self, pictures: Tensor) -> Description:
        return self._described(self._dino(pictures), self._lines_of(pictures.cpu()))

    def _lines_of(self, pictures: Tensor) -> Tensor:
        return stroke_directions(boxed(_outlines(pictures, 64)))

    def _described(self, tokens: Tensor, lines: Tensor) -> Description:
        """A patch has its token's principal components, then 2 x 2 pixels of the subject's mask."""
        state = self.state
        meaning = (tokens - state["token means"]) @ state["token axes"]
        subject = tokens @ state["to subject"] + state["subject offset"]
        lines = F.normalize((lines - state["lines mean"]) @ state["line axes"])
        return Description(torch.cat([meaning, subject], 2), lines)

    def _damped(self, meaning: Tensor) -> Tensor:
        return meaning - self.settings.shared_damping * meaning.mean(1, keepdim=True)

    def _layouts(self, description: Description) -> Tensor:
        # A faint haze far out would swell a mask's moments.
        masks = (F.pixel_shuffle(_grid(description.patches[..., -4:]), 2) - 0.3) / 0.4
        return subject_layout(masks.clamp(0, 1)) / self._layout_units

    @property
    def _layout_units(self) -> Tensor:
        s = self.settings
        return torch.tensor([*[s.place_error] * 2, s.size_error, *[s.lean_error] * 2])

    def embed(self, description: Description) -> Tensor:
        state = self.state
        meaning = self._damped(description.patches[..., :-4]).flatten(1) @ state["meaning axes"]
        layout = self._layouts(description) - state["layout mean"]
        # With its square, a dot product can be a distance.
        square = layout.square() @ _CURVATURES[:, None] - state["square mean"]
        scaled = torch.cat([layout, square], 1) * state["layout scale"]
        return torch.cat([meaning, F.normalize(description.whole), scaled], 1)

    def learn(self, examples: Examples) -> Description:
        # Imported here: its libraries are slow to load, and a cached bank needs none of them.
        from sketch_plugin.matching.doodles import doodled

        self.state = {}
        with progress_bar(desc="Studying", total=3 * len(examples.pictures), leave=False) as bar:

            def tokens_of(pictures: Tensor) -> Tensor:
                bar.update(len(pictures))
                return self._dino(pictures)

            pictures = to_signed(examples.pictures)
            tokens = torch.cat([*map(tokens_of, pictures.split(_BATCH))])
            description = self._learn_pictures(pictures, tokens)
            subjects = _grid(description.patches[..., -4:].mean(2, keepdim=True))
            strokes, warps = doodled(
                examples.pictures, subjects, _parts(examples, tokens), self.settings
            )
            sketches = penned(strokes, self.settings.most_ink)
            drawn = torch.cat([*map(tokens_of, sketches.split(_BATCH))])
        self._learn_doodles(ink_of(sketches), drawn, warps, description)
        self._learn_likeness(sketches[: min(len(pictures), _PROBES // 2)])
        return description

    def _learn_pictures(self, pictures: Tensor, tokens: Tensor) -> Description:
        state, lines = self.state, self._lines_of(pictures)
        state["token means"], state["lines mean"] = tokens.mean(0), lines.mean(0)
        axes, variances = principal_axes(tokens - state["token means"], _TOKEN_AXES)
        state["token axes"] = axes * variances**-self.settings.whitening
        # Where each place always holds the same part, the pictures are of one kind of thing, and
        # a drawing's overall look tells of the hand. Elsewhere it tells which kind was drawn.
        fixed = state["token means"].var(0).sum() / (tokens.var(0).sum(1).mean() + 1e-9)
        sameness = (fixed / _ONE_KIND).clamp(max=1)
        state["look discount"] = self.settings.look_discount * sameness**2
        state["line axes"], _ = principal_axes(lines - state["lines mean"], _LINE_AXES)

        # Outlines enclose the subject, with gaps and clutter. A fit over many patches has neither.
        inside = F.adaptive_avg_pool2d(enclosed(_outlines(pictures, 32)), 2 * GRID)
        inside, mean = F.pixel_unshuffle(inside, 2).flatten(2).mT, tokens.mean([0, 1])
        axes, _ = principal_axes(tokens - mean, _SUBJECT_AXES)
        state["to subject"] = axes @ ridge(
            tokens @ axes - mean @ axes, inside - inside.mean(), 0.01
        )
        state["subject offset"] = inside.mean() - mean @ state["to subject"]

        description = self._described(tokens, lines)
        meaning = self._damped(description.patches[..., :-4]).flatten(1)
        axes, variances = principal_axes(meaning, _MEANING_AXES)
        state["meaning axes"] = axes / variances.sum().sqrt()
        layouts = self._layouts(description)
        state["layout mean"] = layouts.mean(0)
        state["layout range"] = torch.stack([*(layouts - layouts.mean(0)).aminmax(dim=0)])
        squares = (layouts - layouts.mean(0)).square() @ _CURVATURES
        state["square mean"] = squares.mean()
        # Where all subjects are centred, sizes are those of kinds of thing, which people get wrong.
        roaming = layouts[:, :2].var(0).mean().clamp(max=1)
        state["layout weight"] = self.settings.layout_weight * roaming**2
        # Like the other two terms, about 1 long.
        state["layout scale"] = (squares.mean() + squares.var() + 1).rsqrt()
        return description

    def _learn_doodles(
        self, ink: Tensor, tokens: Tensor, warps: Tensor, description: Description
    ) -> None:
        state, settings = self.state, self.settings
        # Their own mean, which holds all that merely says "a drawing".
        state["doodle means"] = tokens.mean(0)
        tokens -= state["doodle means"]
        state["doodle axes"], _ = principal_axes(tokens[::4], _SUBJECT_AXES)
        targets = description.patches[..., :-4].repeat(2, 1, 1)
        state["to meaning"] = ridge(tokens, targets, settings.ridge)
        self._learn_looks(tokens)
        state |= framing.learn_framing(ink, tokens @ state["doodle axes"], warps)
        state["doodle lines mean"] = stroke_directions(boxed(ink)).mean(0)
        state["drawn layout mean"] = drawn_layout(ink).mean(0) / self._layout_units

        state["points"] = points = self.embed(description)
        state["covariance"] = points.T @ points / len(points)
        reading = self._read(ink, tokens)
        meaning, lines = _retrieving_weights(self._terms(reading), points)
        # Doodles are made of their pictures' own lines, and so overrate lines where they are weak.
        state["weights"] = torch.stack([meaning, lines**2 / meaning])
        state["probes"] = self._directions(reading)[:_PROBES].clone()

    def _learn_looks(self, tokens: Tensor) -> None:
        """What a drawing's overall look brings with it: clean lines, say, bring young faces."""
        state, looks = self.state, tokens.mean(1)
        state["look axes"], _ = principal_axes(looks, _LOOK_AXES)
        patterns = torch.einsum("nk,npc->kpc", looks @ state["look axes"], tokens)
        state["look patterns"] = (patterns @ state["to meaning"]).flatten(1)

    def _learn_likeness(self, doodles: Tensor) -> None:
        def of_best_matches(sketches: Tensor) -> Tensor:
            ink, tokens, points = ink_of(sketches), self._dino(sketches), self.state["points"]
            reading = self._read(ink, tokens - self.state["doodle means"])
            linear = likeness.as_linear(self.state, self.settings, ink, tokens)
            return likeness.similarity(linear, points).gather(0, self._best(reading)).mean(0)

        present, absent = map(of_best_matches, (doodles, likeness.overturned(doodles)))
        self.state["verdict bars"] = likeness.verdict_bars(present, absent, self.settings)

    def _best(self, reading: _Reading) -> Tensor:
        """[few, K]: rows of the examples."""
        scores = self.state["points"] @ self._directions(reading).T
        return scores.topk(len(scores) // 100 + 1, 0).indices

    def probes(self, points: Tensor) -> Tensor:
        return self.state["probes"]

    def _read(self, ink: Tensor, tokens: Tensor) -> _Reading:
        """`tokens` are centred."""
        state = self.state
        meaning = tokens @ state["to meaning"]
        look = F.normalize(tokens.mean(1) @ state["look axes"] @ state["look patterns"])
        from_look = (meaning.flatten(1) * look).sum(1, keepdim=True) * look
        meaning = self._damped(meaning - state["look discount"] * from_look.view_as(meaning))
        meaning = meaning * meaning.norm(dim=2, keepdim=True) ** self.settings.sharpness
        return _Reading(
            F.normalize(meaning.flatten(1) @ state["meaning axes"]),
            self._drawn_lines(ink),
            self._drawn_layout(ink),
        )

    def _drawn_lines(self, ink: Tensor) -> Tensor:
        lines = stroke_directions(boxed(ink)) - self.state["doodle lines mean"]
        return F.normalize(lines @ self.state["line axes"])

    def _drawn_layout(self, ink: Tensor) -> Tensor:
        return drawn_layout(ink) / self._layout_units - self.state["drawn layout mean"]

    def _terms(self, reading: _Reading) -> Tensor:
        """[2, K, D]: meaning and lines as directions whose scores have a deviation of 1."""
        covariance, first = self.state["covariance"], reading.meaning.shape[1]
        terms = torch.zeros(2, len(reading.meaning), len(covariance))
        terms[0, :, :first] = reading.meaning
        terms[1, :, first : first + reading.lines.shape[1]] = reading.lines
        return terms / ((terms @ covariance * terms).sum(2, keepdim=True) + 1e-12).sqrt()

    def _directions(self, reading: _Reading) -> Tensor:
        state = self.state
        directions = torch.einsum("t,tkd->kd", state["weights"], self._terms(reading))
        nearness = F.pad(2 * reading.layout, [0, 1], value=-1)
        directions[:, -nearness.shape[1] :] = (
            nearness * state["layout weight"] / state["layout scale"]
        )
        return directions

    def query(self, drawings: Sequence[Drawing]) -> Query:
        state, settings = self.state, self.settings
        draw = partial(penned, most_ink=settings.most_ink)
        strokes = [drawing.segments for drawing in drawings]
        ink, (_, known_lines) = ink_of(draw(strokes)), self._appearance(state["points"])
        both_ways = self._drawn_lines(ink), self._drawn_lines(ink.flip(3))
        mirrored = framing.faces_wrong_way(known_lines, *both_ways, settings.turning)
        mirrored |= framing.against_the_one_way(state, ink)
        pairs = zip(strokes, mirrored, strict=True)
        strokes = [framing.turned(segments) if turn else segments for segments, turn in pairs]
        ink = ink_of(draw(strokes))
        # As drawn, but no further out than samples go: a tiny boot is not the smallest shoe.
        layout = self._drawn_layout(ink).clamp(*state["layout range"])
        strokes = framing.into_usual_box(state, strokes, ink)

        # Each reading errs in its own way, so all of them count and not only the last.
        readings, linears = [], []
        for _ in range(_READINGS):
            sketches = draw(strokes)
            ink, tokens = ink_of(sketches), self._dino(sketches)
            linears.append(likeness.as_linear(state, settings, ink, tokens))
            tokens -= state["doodle means"]
            readings.append(self._read(ink, tokens))
            strokes = framing.unwarped(state, strokes, ink, tokens @ state["doodle axes"])
        meaning, lines, _ = (
            F.normalize(torch.stack(term).sum(0)) for term in zip(*readings, strict=True)
        )
        reading = self._with_feedback(_Reading(meaning, lines, layout))

        linear, (poor, good) = torch.stack(linears).mean(0), state["verdict bars"]
        return Query(
            self._directions(reading),
            mirrored,
            lambda points: (likeness.similarity(linear, points) - poor) / (good - poor),
        )

    def _appearance(self, points: Tensor) -> tuple[Tensor, ...]:
        """Their meaning, and their lines."""
        widths = [self.state[f"{name} axes"].shape[1] for name in ("meaning", "line")]
        return points[:, : sum(widths)].split(widths, 1)

    def _with_feedback(self, reading: _Reading) -> _Reading:
        meaning, lines = self._appearance(self.state["points"][self._best(reading)].mean(0))
        weight = self.settings.feedback
        return reading._replace(
            meaning=reading.meaning + weight * F.normalize(meaning),
            lines=reading.lines + weight * F.normalize(lines),
        )


def _parts(examples: Examples, tokens: Tensor) -> Tensor | None:
    """The tokens' few main components [N, C, s, s], on the finer grid of a generator's features."""
    if examples.features is None:
        return None
    tokens = tokens[:_PARTS_FITTED] - tokens[:_PARTS_FITTED].mean(1, keepdim=True)
    coarse = tokens @ principal_axes(tokens, _PART_AXES)[0]
    pooled = (
        F.adaptive_avg_pool2d(x.float(), GRID) for x in examples.features(slice(_PARTS_FITTED))
    )
    features = torch.cat([*pooled]).flatten(2).mT.cpu()
    spread = features.std([0, 1]) + 1e-6
    reader = ridge((features - features.mean([0, 1])) / spread, coarse, 0.03) / spread[:, None]
    batches = examples.features(slice(None))
    return torch.cat(
        [(x.movedim(1, 3) @ reader.to(x)).movedim(3, 1).float().cpu() for x in batches]
    )


def _retrieving_weights(terms: Tensor, points: Tensor) -> Tensor:
    """Those under which each doodle most likely picks its own picture: Newton's method on the
    cross entropy, which is convex."""
    rows = torch.arange(0, terms.shape[1], max(terms.shape[1] // 512, 1))
    scores, weights = (terms[:, rows] @ points.T).movedim(0, 2), torch.ones(len(terms))
    own = scores[torch.arange(len(rows)), rows % len(points)]
    for _ in range(8):
        chances = (scores @ weights).softmax(1)[..., None]
        expected = (chances * scores).sum(1)
        apart = scores - expected[:, None]
        curvature = ((chances * apart).mT @ apart).mean(0) + 0.01 * torch.eye(len(terms))
        step = torch.linalg.solve(curvature, (own - expected).mean(0))
        weights = (weights + step.clamp(-1, 1)).clamp(min=0.1)
    return weights
