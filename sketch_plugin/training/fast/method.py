"""The fast method as the runner drives it, alone or followed by the paper's loss."""

import logging
from pathlib import Path
from typing import Any

from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.matching.bank import Bank
from sketch_plugin.matching.colour import reference_colours
from sketch_plugin.matching.descriptors import MATCHER_NAME
from sketch_plugin.matching.matcher import Matcher, both_ways
from sketch_plugin.matching.selection import spread_sample
from sketch_plugin.models import require_class
from sketch_plugin.progress import progress_bar
from sketch_plugin.training.config import FIT_STEPS
from sketch_plugin.training.fast.report import report_matches
from sketch_plugin.training.fast.search import Search
from sketch_plugin.training.paper import paper_method
from sketch_plugin.training.run import Method, Run

logger = logging.getLogger(__name__)


class Fast(Method):
    def __init__(self, run: Run, steps: int) -> None:
        config, source = run.config, run.source_generator
        require_class(source, config.resume, config.sketch_class, "--sketch-class")
        self.run, self.steps = run, steps
        self.colours: Tensor | None = None
        if config.sketch_colour is not None:
            self.colours = reference_colours(Path(config.sketch_colour))
        self.generator = run.trainee()

    def prepare(self, folder: Path) -> None:
        run, config = self.run, self.run.config
        assert run.sketches is not None and run.extractor is not None
        terms = [name for terms in run.hook.sketchgan_loss_terms(run=run) for name in terms]
        if terms and not config.refine:
            logger.warning("No effect without refinement (add --kimg): %s", ", ".join(terms))
        source, label = run.source_generator, config.sketch_class
        bank = Bank(
            source,
            run.extractor,
            run.precision,
            config.seed,
            label,
            lambda work: run.replayed(work, run.extractor),
        )
        assert config.sketch_bank is not None
        samples = bank.samples(config.sketch_bank)
        sketches = spread_sample(run.sketches)
        logger.info("Matching %d sketches by %s.", len(sketches), MATCHER_NAME)
        matcher = Matcher(samples.index, *both_ways(bank.describe_sketches, sketches))
        report_matches(bank, samples, matcher, sketches, folder)
        search = Search(bank, samples, matcher, config.sketch_strength, self.colours, run.replayed)
        mapping = self.generator.mapping
        self.fit = search.fit(mapping, search.run(mapping), self.steps)

    def step(self, index: int) -> None:
        self.run.statistics.report("Loss/G/loss", self.fit.step(index))

    def state_dict(self) -> dict[str, Any]:
        return {"mapping": self.generator.mapping.state_dict(), "adam": self.fit.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generator.mapping.load_state_dict(state["mapping"])
        self.fit.adam.load_state_dict(state["adam"])


class Refined(Method):
    """The whole fit is preparation here; the run's steps are the paper's."""

    state_replaces_preparation = True

    def __init__(self, run: Run) -> None:
        self.fast, self.paper = Fast(run, FIT_STEPS), paper_method(run)
        self.generator, self.discriminator = self.paper.generator, self.paper.discriminator

    def prepare(self, folder: Path) -> None:
        self.fast.prepare(folder)
        for index in progress_bar(range(FIT_STEPS), desc="Fitting", unit="step"):
            self.fast.run.seed_step(index)
            self.fast.fit.step(index)
        self.generator.mapping.load_state_dict(self.fast.generator.mapping.state_dict())
        # Each rank made its own fit, and GPUs do not round alike from run to run.
        ranks.take_leaders_(list(self.generator.mapping.parameters()))

    def step(self, index: int) -> None:
        self.paper.step(index)

    def state_dict(self) -> dict[str, Any]:
        return self.paper.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.paper.load_state_dict(state)


def fast_method(run: Run) -> Method:
    if run.config.refine:
        return Refined(run)
    return Fast(run, run.config.total_steps)
