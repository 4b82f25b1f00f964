"""The paper's two baselines without training: one vector, added to every w.

It leads from the mean of many samples to the mean of the 1% nearest to any sketch.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sketch_plugin.matching.bank import DEFAULT_SIZE
from sketch_plugin.matching.target import Target
from sketch_plugin.metrics.chamfer import nearest_share
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.metrics.streams import Advance, Readings, in_chunks, read
from sketch_plugin.sampling import batch_size, seeded_inputs, synthesise
from sketch_plugin.training.run import Method, Run

logger = logging.getLogger(__name__)

# Chamfer distance needs every picture in full.
_FLOP_BUDGET, _FEWEST_SAMPLES = {"cpu": 1e14, "cuda": 1.5e15}, 1024

Ranking = Callable[[Run], tuple[Tensor, Tensor]]
"""Gives many ws, and each one's distance from the nearest sketch."""


def by_chamfer(run: Run) -> tuple[Tensor, Tensor]:
    assert run.sketches is not None and run.extractor is not None
    generator, closeness = run.source_generator, Closeness(run.sketches, run.extractor, run.device)
    budget = _FLOP_BUDGET.get(run.device.type, _FLOP_BUDGET["cpu"])
    affordable = int(budget / sum(generator.synthesis.block_flop()))
    count = run.config.sketch_bank or min(max(affordable, _FEWEST_SAMPLES), DEFAULT_SIZE)
    ws = generator.mapping.w(*seeded_inputs(generator, count, run.config.seed))

    def distances(w: Tensor) -> Tensor:
        return closeness.chamfer(closeness.extract(synthesise(generator, w)))

    def of_chunk(rows: range, advance: Advance) -> Readings:
        batches = ws[rows.start : rows.stop].split(batch_size(generator))
        return read(batches, {"chamfer": distances}, advance)

    return ws, in_chunks("Samples", count, of_chunk)["chamfer"]


def by_retrieval(run: Run) -> tuple[Tensor, Tensor]:
    name, matcher = run.config.sketch_matcher, run.new_matcher()
    logger.info("The matcher (%s) stands in for the paper's retrieval network.", name)
    samples = run.bank(matcher).samples()
    target = Target(matcher, samples.points, run.drawings)
    return samples.w, -target.nearest_sketch(samples.points)


class MeanShift(Method):
    """All the work is preparation, so there is nothing to step through or to continue from."""

    def __init__(self, ranking: Ranking, run: Run) -> None:
        self.ranking, self.run, self.generator = ranking, run, run.new_generator()

    @torch.no_grad()
    def prepare(self, folder: Path) -> None:
        run = self.run
        ws, distances = self.ranking(run)
        kept = nearest_share(distances).to(ws.device)
        logger.info("Shifting to the mean of the nearest %d of %d samples.", len(kept), len(ws))
        shifted = run.source.shifted(ws[kept].mean(0) - ws.mean(0))
        self.generator.load_state_dict(shifted.generator().state_dict())

    def step(self, index: int) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass
