"""Describes a generator's samples without running most of it.

Early features already hold a picture's structure. Two readouts are fitted to each model: one gives
small pictures for the matcher to learn from, and one gives the matcher's descriptions directly.
Each is tried at ever later blocks, on samples that it was not fitted to, until it is good enough.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, islice

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.matching import colour, readouts
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.protocol import Description, Examples, Matcher
from sketch_plugin.pictures import to_levels, to_signed
from sketch_plugin.progress import allow_stop, progress_bar
from sketch_plugin.sampling import batch_size, device_of, for_every_layer, synthesise
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)

GOOD_ENOUGH = 0.85
"""The correlation with the real thing, of pixels or of scores, that a readout needs."""
IN_FULL = -1
_PICTURE_PX, _FULL_PICTURES, _UNSEEN_SHARE = 128, 48, 1 / 6
_PARTS_BLOCK, _FIRST_BLOCK = 3, 1
_FEATURE_VALUES = {"cpu": 1 << 22, "cuda": 1 << 27}


def _size(block: int) -> int:
    return 4 << block


def reduced(pictures: Tensor) -> Tensor:
    """To the size at which matchers get them."""
    return F.adaptive_avg_pool2d(pictures, min(pictures.shape[-1], _PICTURE_PX))


def _agreement(guessed: Tensor, true: Tensor) -> float:
    """The correlation over samples [N, ...], of what differs between them."""
    guessed, true = ((values - values.mean(0)).flatten() for values in (guessed, true))
    return float(F.cosine_similarity(guessed, true, 0))


def _under(prefix: str, state: Chunk) -> Chunk:
    return {name.removeprefix(prefix): v for name, v in state.items() if name.startswith(prefix)}


class Drafts:
    state: Chunk
    """All that `learn` found, the matcher's state included."""

    def __init__(self, generator: Generator, matcher: Matcher) -> None:
        self.generator, self.matcher, self.device = generator, matcher, device_of(generator)
        self._shrink = 1
        self._picture_px = min(generator.img_resolution, _PICTURE_PX)

    def _batches(self, work: Callable[[Tensor], Tensor], w: Tensor, size: int) -> Iterator[Tensor]:
        """They halve when a GPU's memory runs out."""
        while len(w):
            allow_stop()
            count = max(size // self._shrink, 1)
            try:
                found = work(w[:count])
            except torch.OutOfMemoryError:
                if count == 1:
                    raise
                self._shrink *= 2
            else:
                w = w[count:]
                yield found

    def _features(self, w: Tensor, block: int) -> Iterator[Tensor]:
        def work(part: Tensor) -> Tensor:
            blocks = self.generator.synthesis.early_features(for_every_layer(self.generator, part))
            return next(islice(blocks, block, None))

        budget = _FEATURE_VALUES.get(self.device.type, _FEATURE_VALUES["cpu"])
        return self._batches(work, w, min(budget // (512 * _size(block) ** 2), 256))

    def _full_pictures(self, w: Tensor) -> Iterator[Tensor]:
        def work(part: Tensor) -> Tensor:
            return reduced(synthesise(self.generator, part))

        return self._batches(work, w, batch_size(self.generator))

    def _pictures(self, w: Tensor, block: int, readout: Chunk) -> Iterator[Tensor]:
        if block == IN_FULL:
            return self._full_pictures(w)
        read = partial(readouts.read_pictures, readout, channels=self.generator.img_channels)
        return map(read, self._features(w, block))

    def pictures(self, w: Tensor) -> Tensor:
        """At 128 px at most, on the CPU."""
        readout = _under("pictures/", self.state)
        return torch.cat([*self._pictures(w, int(readout["block"]), readout)]).cpu()

    def describe(self, w: Tensor) -> Chunk:
        """The matcher's "points" for those ws, and their "colours"."""
        if self.block == IN_FULL:
            pictures = self.pictures(w)
            return self._embedded(_with_colours(self.matcher.describe(pictures), pictures))
        features = self._pooled(w, self.block, len(self._readout["places"]))
        return self._embedded(readouts.read_descriptions(self._readout, features, w))

    def _pooled(self, w: Tensor, block: int, patches: int) -> Tensor:
        return torch.cat([readouts.pooled(x, patches) for x in self._features(w, block)])

    def _embedded(self, description: Description) -> Chunk:
        patches, whole = (values.cpu() for values in description)
        points = self.matcher.embed(Description(patches, whole[:, : -colour.BINS]))
        return {"points": points, "colours": whole[:, -colour.BINS :]}

    def load(self, state: Chunk) -> None:
        self.state, self.matcher.state = state, _under("matcher/", state)
        self._readout = {k: v.to(self.device) for k, v in _under("descriptions/", state).items()}
        self.block = int(self._readout["block"])

    def summary(self) -> str:
        def told(name: str) -> str:
            block, agreement = self.state[f"{name}/block"], self.state[f"{name}/agreement"]
            if block == IN_FULL:
                return f"{name} in full"
            return f"{name} from the {_size(int(block))} px block (agreement {agreement:.2f})"

        return f"{told('pictures')}; {told('descriptions')}"

    def learn(self, w: Tensor, allowed: bool) -> Chunk:
        """The state, from those examples. Unless drafts are `allowed`, all is rendered in full."""
        flop = [*accumulate(self.generator.synthesis.block_flop())]
        early = [b for b in range(len(flop) - 1) if allowed and _size(b) <= self._picture_px]
        # A picture that saves less than half is not worth its blur.
        drawing = self._learn_pictures(w, [b for b in early if flop[b] < flop[-1] / 2])
        batches = self._pictures(w, int(drawing["block"]), drawing)
        pictures = []
        with progress_bar(desc="Drafts", total=len(w), unit="sample", leave=False) as bar:
            for batch in batches:
                pictures.append(to_levels(batch).cpu())
                bar.update(len(batch))
        parts_block = min(_PARTS_BLOCK, len(flop) - 2)
        examples = Examples(torch.cat(pictures), lambda rows: self._features(w[rows], parts_block))
        description = _with_colours(self.matcher.learn(examples), to_signed(examples.pictures))
        describing = self._learn_descriptions(
            w, description, early[_FIRST_BLOCK : _PARTS_BLOCK + 1]
        )
        states = {"pictures": drawing, "descriptions": describing, "matcher": self.matcher.state}
        return {f"{part}/{k}": v.cpu() for part, state in states.items() for k, v in state.items()}

    def _learn_pictures(self, w: Tensor, blocks: list[int]) -> Chunk:
        w, seen = w[:_FULL_PICTURES], round(_FULL_PICTURES * (1 - _UNSEEN_SHARE))
        if not blocks:
            return _no_readout()
        true = torch.cat([*self._full_pictures(w)]).clamp(-1, 1)

        def tried(block: int) -> tuple[Chunk, float]:
            features = torch.cat([*self._features(w, block)])
            readout = readouts.fit_pictures(features[:seen], true[:seen])
            guessed = readouts.read_pictures(readout, features[seen:], true.shape[1])
            return readout, _agreement(guessed, true[seen:])

        return _earliest(blocks, tried)

    def _learn_descriptions(self, w: Tensor, description: Description, blocks: list[int]) -> Chunk:
        seen, true = int(len(w) * (1 - _UNSEEN_SHARE)), self._embedded(description)["points"]
        probes = self.matcher.probes(true[:seen])
        probes = probes / ((true @ probes.T).std(0)[:, None] + 1e-9)
        targets = Description(*(values[:seen].to(self.device) for values in description))

        def tried(block: int) -> tuple[Chunk, float]:
            features = self._pooled(w, block, description.patches.shape[1])
            readout = readouts.fit_descriptions(features[:seen], w[:seen], targets)
            guessed = self._embedded(readouts.read_descriptions(readout, features[seen:], w[seen:]))
            return readout, _agreement(guessed["points"] @ probes.T, true[seen:] @ probes.T)

        return _earliest(blocks, tried)


def _with_colours(description: Description, pictures: Tensor) -> Description:
    colours = torch.cat([*map(colour.colour_histogram, pictures.split(256))])
    return description._replace(whole=torch.cat([description.whole, colours], 1))


def _earliest(blocks: list[int], tried: Callable[[int], tuple[Chunk, float]]) -> Chunk:
    for block in blocks:
        readout, agreement = tried(block)
        logger.debug("A readout from the %d px block agrees by %.3f.", _size(block), agreement)
        if agreement >= GOOD_ENOUGH:
            return readout | {"block": torch.tensor(block), "agreement": torch.tensor(agreement)}
    return _no_readout()


def _no_readout() -> Chunk:
    return {"block": torch.tensor(IN_FULL), "agreement": torch.tensor(1.0)}
