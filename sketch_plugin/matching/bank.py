"""Samples of a model, rendered and described once, and kept in the user's cache."""

import hashlib
import inspect
import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from tqdm import tqdm

from sketch_plugin import blur, ranks, sampling
from sketch_plugin.extractors import Extractor
from sketch_plugin.matching import colour, descriptors, layout, subject
from sketch_plugin.matching.cache import Chunk, ChunkCache
from sketch_plugin.matching.index import Index
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import batch_size, derived_seed, device_of, seeded_inputs
from torch_utils_ext.networks import Generator, ModulatedConv

logger = logging.getLogger(__name__)

Describe = Callable[[Tensor], Chunk]

CHUNK = 256
MOST_ROUNDS = 3
_READER_SAMPLES = 64
_LARGEST_DEFAULT, _SMALLEST_DEFAULT = 16384, 1024
# What a default bank may cost. A fixed figure, not a timing: equal options give equal banks.
_FLOP_BUDGET = {"cpu": 1e14, "cuda": 1.5e15}


def round_size(bank_size: int) -> int:
    """How many samples a round of searching for a rare shape renders."""
    return max(bank_size // 8, CHUNK)


def default_size(generator: Generator, device: torch.device) -> int:
    layers = [layer for layer in generator.modules() if isinstance(layer, ModulatedConv)]
    flop = sum(2 * layer.weight.numel() * (layer.resolution // layer.up) ** 2 for layer in layers)
    affordable = int(_FLOP_BUDGET.get(device.type, _FLOP_BUDGET["cpu"]) / flop) // CHUNK * CHUNK
    return min(max(affordable, _SMALLEST_DEFAULT), _LARGEST_DEFAULT)


@dataclass(frozen=True)
class Samples:
    w: Tensor
    labels: Tensor
    descriptions: Chunk
    """On the CPU: what `Describer` gives for their sketches, their "colours" and "layout", and
    their "small ink" and "subject" as uint8."""

    @cached_property
    def index(self) -> Index:
        return Index(self.descriptions)


def _joined(chunks: Iterable[Chunk]) -> Chunk:
    chunks = list(chunks)
    return {name: torch.cat([chunk[name] for chunk in chunks]) for name in chunks[0]}


def fingerprint(module: nn.Module) -> Iterator[bytes]:
    """Its code, settings and weights."""
    for cls in dict.fromkeys(type(layer) for layer in module.modules()):
        for ancestor in cls.__mro__[: cls.__mro__.index(nn.Module)]:
            try:
                yield inspect.getsource(inspect.getmodule(ancestor) or ancestor).encode()
            except (OSError, TypeError):  # Typed in a notebook: no later run can be known to match.
                yield uuid.uuid4().bytes
    for layer in module.modules():
        plain = {k: v for k, v in vars(layer).items() if isinstance(v, int | float | str | tuple)}
        yield repr(sorted(plain.items())).encode()
    for tensor in module.state_dict().values():
        yield tensor.cpu().contiguous().numpy().tobytes()


class Bank:
    """Sample i depends only on the seed and i. With `label`, all samples are of that class."""

    def __init__(
        self,
        generator: Generator,
        extractor: Extractor,
        precision: torch.dtype,
        seed: int,
        label: int | None = None,
        replayed: Callable[[Describe], Describe] = lambda work: work,
    ) -> None:
        self._describe_batch = replayed(self._described)
        self.generator, self.seed, self.label = generator, seed, label
        self.device, self._batch = device_of(generator), batch_size(generator)
        self._extract: Callable[[Tensor], Tensor] = partial(extractor.in_precision, precision)
        self.describer = descriptors.Describer(precision).to(self.device)
        digest = hashlib.sha256(repr((seed, label, precision, self.device.type, CHUNK)).encode())
        for module in (generator, extractor, self.describer):
            for part in fingerprint(module):
                digest.update(part)
        for code in (blur, colour, layout, subject, sampling, Bank):
            digest.update(inspect.getsource(code).encode())
        self._cache = ChunkCache(digest.hexdigest()[:32])

    def inputs(self, count: int, *stream: int) -> tuple[Tensor, Tensor]:
        """Latents and labels. Each `stream` of numbers gives other ones."""
        z, labels = seeded_inputs(self.generator, count, derived_seed(self.seed, *stream))
        if self.label is not None:
            labels = torch.zeros_like(labels)
            labels[:, self.label] = 1
        return z, labels

    @cached_property
    def _subject_reader(self) -> Chunk:
        def of_batch(w: Tensor) -> Chunk:
            pictures, features = subject.pictures_and_features(self.generator, w)
            return {"features": features, "sketches": self._extract(pictures)}

        def fit() -> Chunk:
            w = self.generator.mapping.w(*self.inputs(_READER_SAMPLES, 3))
            return subject.fit_reader(**self._in_batches(of_batch, w))

        reader = self._cache.get("subject-reader", fit)
        return {name: values.to(self.device) for name, values in reader.items()}

    def _in_batches(self, work: Describe, inputs: Tensor) -> Chunk:
        while True:
            try:
                return _joined(map(work, inputs.split(self._batch)))
            except torch.OutOfMemoryError:
                if self._batch == 1:
                    raise
                self._batch //= 2

    def _described(self, w: Tensor) -> Chunk:
        pictures, features = subject.pictures_and_features(self.generator, w)
        sketches = self._extract(pictures)
        masks = subject.subject_masks(features, self._subject_reader)
        found = self.describer(sketches)
        found["colours"] = colour.colour_histogram(pictures)
        found["layout"] = layout.subject_layout(masks)
        maps = {"small ink": layout.small_ink(sketches), "subject": masks}
        # Rounded now, so that the run that fills the cache sees what later runs will.
        rounded = {name: values.half() for name, values in found.items()}
        return rounded | {name: (255 * values).round().byte() for name, values in maps.items()}

    @torch.no_grad()
    def describe(self, w: Tensor, advance: Callable[[int], object] = int) -> Chunk:
        """Renders those ws and describes their pictures. `advance` hears of each batch."""

        def of_batch(part: Tensor) -> Chunk:
            found = self._describe_batch(part)
            advance(len(part))
            return found

        return {name: values.cpu() for name, values in self._in_batches(of_batch, w).items()}

    def describe_sketches(self, sketches: Tensor) -> Chunk:
        def of_batch(part: Tensor) -> Chunk:
            return {**self.describer(part.to(self.device)), "small ink": layout.small_ink(part)}

        return {name: values.cpu() for name, values in self._in_batches(of_batch, sketches).items()}

    @torch.no_grad()
    def samples(self, size: int) -> Samples:
        numbers = range(-(-size // CHUNK))
        inputs = [self.inputs(CHUNK, 0, number) for number in numbers]
        ws = [self.generator.mapping.w(*pair) for pair in inputs]
        missing = CHUNK * sum(not self._cache.has(number) for number in numbers)
        self._announce(size, missing, ws[0])
        hidden = not missing or ranks.rank() > 0
        with progress_bar(desc="Bank", total=missing, unit="sample", hidden=hidden) as bar:
            make = partial(self.describe, advance=lambda done: bar.update(done * ranks.count()))
            chunks = ranks.gathered(lambda n: self._cache.get(n, partial(make, ws[n])), numbers)
            found = {name: values[:size] for name, values in _joined(chunks).items()}
        self._cache.evict_others()
        return Samples(torch.cat(ws)[:size], torch.cat([c for _, c in inputs])[:size], found)

    def _announce(self, size: int, missing: int, w: Tensor) -> None:
        if not missing:
            logger.info("Bank: %d samples, from the cache.", size)
            return
        batch = w[: self._batch]
        self.describe(batch)  # The first call also builds and checks kernels.
        start = time.perf_counter()
        self.describe(batch)
        each = (time.perf_counter() - start) / len(batch)
        wait = tqdm.format_interval(each * missing / ranks.count())
        more = tqdm.format_interval(each * MOST_ROUNDS * round_size(size))
        logger.info(
            "Bank: rendering %d samples, once for this model: about %s; a rare shape may add %s.",
            *(missing, wait, more),
        )
