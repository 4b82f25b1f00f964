"""Samples of a model, described once, and kept in the user's cache."""

import hashlib
import inspect
import logging
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from sketch_plugin import blur, ranks
from sketch_plugin.extractors import contour
from sketch_plugin.matching.cache import Chunk, ChunkCache
from sketch_plugin.matching.drafts import IN_FULL, Drafts
from sketch_plugin.matching.protocol import Matcher
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import derived_seed, device_of, seeded_inputs
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)

CHUNK, DEFAULT_SIZE = 256, 16384
_FEWEST_EXAMPLES, MOST_EXAMPLES = 64, 1024
# What a default bank may cost if it is rendered in full, and what matching adds to each picture.
# Fixed figures, not timings: equal options give equal banks.
_FLOP_BUDGET, _MATCHING_FLOP = {"cpu": 1.5e13, "cuda": 1.5e15}, 3.6e9


@dataclass(frozen=True)
class Samples:
    w: Tensor
    points: Tensor
    """The matcher's, on the CPU."""
    colours: Tensor


def _source(cls: type) -> bytes:
    try:
        return inspect.getsource(inspect.getmodule(cls) or cls).encode()
    except (OSError, TypeError):  # Typed in a notebook: no later run can be known to match.
        return uuid.uuid4().bytes


def fingerprint(module: nn.Module) -> Iterator[bytes]:
    """Its code, settings and weights."""
    for cls in dict.fromkeys(type(layer) for layer in module.modules()):
        yield from map(_source, cls.__mro__[: cls.__mro__.index(nn.Module)])
    for layer in module.modules():
        plain = {k: v for k, v in vars(layer).items() if isinstance(v, int | float | str | tuple)}
        yield repr(sorted(plain.items())).encode()
    yield from _bytes(module.state_dict().values())


def _bytes(tensors: Iterable[Tensor]) -> Iterator[bytes]:
    return (tensor.cpu().contiguous().numpy().tobytes() for tensor in tensors)


def _key(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:32]


def _matching_code(matcher: Matcher) -> Iterator[bytes]:
    yield from map(_source, type(matcher).__mro__[: type(matcher).__mro__.index(Matcher)])
    yield repr((type(matcher).__qualname__, matcher.settings, matcher.precision)).encode()
    files = sorted(Path(__file__).parent.glob("*.py"))
    yield from (path.read_bytes() for path in [*files, Path(blur.__file__), Path(contour.__file__)])


class Bank:
    """Sample i depends only on the seed and i. With `label`, all samples are of that class.

    Making one lets `matcher` learn this model, or recall it from the cache.
    """

    @torch.no_grad()
    def __init__(
        self,
        generator: Generator,
        matcher: Matcher,
        size: int = DEFAULT_SIZE,
        seed: int = 0,
        label: int | None = None,
        drafts: bool = True,
    ) -> None:
        self.generator, self.matcher, self.seed, self.label = generator, matcher, seed, label
        self.drafts, device = Drafts(generator, matcher), device_of(generator)
        examples = min(max(size // 8, _FEWEST_EXAMPLES), MOST_EXAMPLES)

        def learn() -> Chunk:
            logger.info("Studying %d samples, once for this model.", examples)
            return self.drafts.learn(generator.mapping.w(*self.inputs(examples, 3)), drafts)

        options = repr((seed, label, examples, drafts, device.type, CHUNK)).encode()
        key = _key([options, *fingerprint(generator), *_matching_code(matcher)])
        self._study = ChunkCache(key)
        # GPUs do not round alike from run to run, and points mean nothing beside another's axes.
        # So the ranks share one state, and samples are kept under the state that described them.
        (state,) = ranks.gathered(lambda name: self._study.get(name, learn), ["study"])
        self._cache = ChunkCache(_key([key.encode(), *_bytes(state[k] for k in sorted(state))]))
        self.drafts.load(state)
        logger.info("Drafts: %s.", self.drafts.summary())
        self.size = size
        if self.drafts.block == IN_FULL:
            cost = DEFAULT_SIZE * (sum(generator.synthesis.block_flop()) + _MATCHING_FLOP)
            affordable = size * _FLOP_BUDGET.get(device.type, _FLOP_BUDGET["cpu"]) / cost
            self.size = min(size, max(int(affordable) // CHUNK * CHUNK, MOST_EXAMPLES))

    def inputs(self, count: int, *stream: int) -> tuple[Tensor, Tensor]:
        """Latents and labels. Each `stream` of numbers gives other ones."""
        z, labels = seeded_inputs(self.generator, count, derived_seed(self.seed, *stream))
        if self.label is not None:
            labels = torch.zeros_like(labels)
            labels[:, self.label] = 1
        return z, labels

    @torch.no_grad()
    def describe(self, w: Tensor) -> Samples:
        """Of any ws. Nothing is kept."""
        return _joined(w, map(self.drafts.describe, w.split(CHUNK)))

    def _chunk(self, number: int) -> Chunk:
        w = self.generator.mapping.w(*self.inputs(CHUNK, 0, number))
        # Rounded now, so that the run that fills the cache sees what later runs will.
        return {"w": w.cpu()} | {k: v.half() for k, v in self.drafts.describe(w).items()}

    @torch.no_grad()
    def samples(self, count: int | None = None) -> Samples:
        """The first `count`, or all."""
        count = count or self.size
        numbers = range(-(-count // CHUNK))
        cached = all(map(self._cache.has, numbers))
        logger.info("Bank: %d samples%s.", count, ", from the cache" * cached)
        chunks = ranks.gathered(lambda n: self._cache.get(n, partial(self._chunk, n)), numbers)
        found, total, hidden = [], CHUNK * len(numbers), cached or ranks.rank() > 0
        with progress_bar(desc="Bank", total=total, unit="sample", hidden=hidden) as bar:
            for chunk in chunks:
                found.append(chunk)
                bar.update(CHUNK)
        for cache in (self._study, self._cache):
            cache.evict_others()
        w = torch.cat([chunk["w"] for chunk in found])[:count]
        return _joined(w.to(device_of(self.generator)), found)


def _joined(w: Tensor, chunks: Iterable[Chunk]) -> Samples:
    columns = zip(*((chunk["points"], chunk["colours"]) for chunk in chunks), strict=True)
    return Samples(w, *(torch.cat(column)[: len(w)].float() for column in columns))
