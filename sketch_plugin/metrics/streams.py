"""Pictures pass by a batch at a time, and only what is read from them stays.

Work comes in numbered chunks. A chunk's result follows from its number alone, so it is the same
whichever process computes it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.devices import seed_globally
from sketch_plugin.errors import UserError
from sketch_plugin.pictures import to_levels, to_signed
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import batch_size, derived_seed, device_of, seeded_inputs
from torch_utils_ext.networks import Generator

CHUNK = 256

Readings = dict[str, Tensor]
"""By name, a tensor with one row for each picture."""

Readers = Mapping[str, Callable[[Tensor], Tensor]]
Advance = Callable[[int], object]


def in_chunks(title: str, count: int, work: Callable[[range, Advance], Readings]) -> Readings:
    """`work`'s rows for each chunk of `range(count)`, joined in order. Ranks share the work."""
    whole: Readings = {}
    chunks = [range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
    with progress_bar(desc=title, total=count, leave=False, hidden=ranks.rank() > 0) as bar:
        results = ranks.gathered(lambda rows: work(rows, bar.update), chunks)
        for rows, readings in zip(chunks, results, strict=True):
            for name, values in readings.items():
                if not values.isfinite().all():
                    raise UserError(f"{title}: {name} is not finite, so a network overflows")
                if name not in whole:
                    whole[name] = values.new_empty(count, *values.shape[1:])
                whole[name][rows.start : rows.stop] = values
            bar.update(rows.stop - bar.n)
    return whole


@torch.no_grad()
def read(batches: Iterable[Tensor], readers: Readers, advance: Advance) -> Readings:
    """What each reader makes of the pictures, on the CPU."""
    found: dict[str, list[Tensor]] = {name: [] for name in readers}
    for pictures in batches:
        for name, reader in readers.items():
            found[name].append(reader(pictures))
        advance(len(pictures))
    return {name: torch.cat(values).cpu() for name, values in found.items()}


def in_batches(network: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
    """For networks that enlarge their input: a CPU is fastest on what fits its cache."""
    return torch.cat([network(part) for part in pictures.split(128 if pictures.is_cuda else 4)])


@dataclass(frozen=True)
class Sampler:
    """A model's samples, with random noise. Equal seeds give two models the same latents."""

    generator: Generator
    seed: int = 0
    truncation: float = 1.0
    label: int | None = None
    """The one class to sample. With None, all are equally likely."""

    @property
    def device(self) -> torch.device:
        return device_of(self.generator)

    def _ws(self, rows: range, each: int) -> Tensor:
        """[rows, each, num_ws, w_dim]. Those of a row are of one class."""
        seed = derived_seed(self.seed, 0, rows.start)
        z, labels = seeded_inputs(self.generator, each * len(rows), seed)
        if self.label is not None:
            labels.zero_()[:, self.label] = 1
        labels = labels[::each].repeat_interleave(each, 0)
        return self.generator.mapping(z, labels, self.truncation).unflatten(0, (len(rows), each))

    def pairs(self, rows: range) -> Tensor:
        return self._ws(rows, 2)

    @contextmanager
    def noise_of(self, rows: range) -> Iterator[None]:
        """The networks draw noise from torch's global generator, which the caller gets back."""
        device = self.device
        with torch.random.fork_rng([device] * (device.type != "cpu"), device_type=device.type):
            seed_globally(derived_seed(self.seed, 1, rows.start), device)
            yield

    def pictures(self, rows: range) -> Iterator[Tensor]:
        """Batches, rounded to the levels of a picture file."""
        with self.noise_of(rows):
            for ws in self._ws(rows, 1)[:, 0].split(batch_size(self.generator)):
                pictures = self.generator.synthesis(ws, noise_mode="random")
                yield to_signed(to_levels(pictures))

    def read(self, count: int, readers: Readers) -> Readings:
        return in_chunks(
            "Samples", count, lambda rows, bar: read(self.pictures(rows), readers, bar)
        )
