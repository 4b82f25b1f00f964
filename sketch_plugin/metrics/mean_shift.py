"""The paper's two baselines without training: one vector, added to every w.

It leads from the mean of many samples to the mean of the 1% nearest to any sketch.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sketch_plugin.matching.bank import Bank, default_size
from sketch_plugin.matching.descriptors import MATCHER_NAME
from sketch_plugin.matching.matcher import Matcher, both_ways
from sketch_plugin.matching.selection import spread_sample
from sketch_plugin.metrics.chamfer import nearest_share
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.metrics.streams import Advance, Readings, in_chunks, read
from sketch_plugin.sampling import batch_size, synthesise
from sketch_plugin.training.run import Method, Run

logger = logging.getLogger(__name__)

Ranking = Callable[[Run, Bank, int], tuple[Tensor, Tensor]]
"""Gives that many ws, and each one's distance from the nearest sketch."""


def by_chamfer(run: Run, bank: Bank, count: int) -> tuple[Tensor, Tensor]:
    assert run.sketches is not None and run.extractor is not None
    generator, closeness = bank.generator, Closeness(run.sketches, run.extractor, run.device)
    ws = generator.mapping.w(*bank.inputs(count, 0))

    def distances(w: Tensor) -> Tensor:
        return closeness.chamfer(closeness.extract(synthesise(generator, w)))

    def of_chunk(rows: range, advance: Advance) -> Readings:
        batches = ws[rows.start : rows.stop].split(batch_size(generator))
        return read(batches, {"chamfer": distances}, advance)

    return ws, in_chunks("Samples", count, of_chunk)["chamfer"]


def by_retrieval(run: Run, bank: Bank, count: int) -> tuple[Tensor, Tensor]:
    assert run.sketches is not None
    logger.info("The matcher (%s) stands in for the paper's retrieval network.", MATCHER_NAME)
    samples, sketches = bank.samples(count), spread_sample(run.sketches)
    matcher = Matcher(samples.index, *both_ways(bank.describe_sketches, sketches))
    return samples.w, -matcher.project(samples.descriptions, matcher.each_sketch).amax(1)


class MeanShift(Method):
    """All the work is preparation, so there is nothing to step through or to continue from."""

    def __init__(self, ranking: Ranking, run: Run) -> None:
        self.ranking, self.run, self.generator = ranking, run, run.new_generator()

    @torch.no_grad()
    def prepare(self, folder: Path) -> None:
        run, source = self.run, self.run.source_generator
        assert run.extractor is not None
        bank = Bank(source, run.extractor, run.precision, run.config.seed)
        count = run.config.sketch_bank or default_size(source, run.device)
        ws, distances = self.ranking(run, bank, count)
        kept = nearest_share(distances).to(ws.device)
        logger.info("Shifting to the mean of the nearest %d of %d samples.", len(kept), count)
        shifted = run.source.shifted(ws[kept].mean(0) - ws.mean(0))
        self.generator.load_state_dict(shifted.generator().state_dict())

    def step(self, index: int) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass
