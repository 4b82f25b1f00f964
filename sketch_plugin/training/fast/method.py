"""The fast method as the runner drives it, alone or followed by the paper's loss."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.colour import reference_colours
from sketch_plugin.matching.target import Target
from sketch_plugin.models import require_class
from sketch_plugin.progress import progress_bar
from sketch_plugin.training.config import FIT_STEPS
from sketch_plugin.training.fast.fit import Fit
from sketch_plugin.training.fast.report import report_matches, report_verdict
from sketch_plugin.training.fast.search import Search
from sketch_plugin.training.paper import paper_method
from sketch_plugin.training.run import Method, Run
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)


class Fast(Method):
    counts_images = False

    def __init__(self, run: Run, steps: int) -> None:
        config, source = run.config, run.source_generator
        require_class(source, config.resume, config.sketch_class, "--sketch-class")
        self.run, self.steps = run, steps
        self.colours: Tensor | None = None
        if config.sketch_colour is not None:
            self.colours = reference_colours(Path(config.sketch_colour))
        self.matcher, self.generator = run.new_matcher(), run.trainee()

    @cached_property
    def _matched(self) -> tuple[Bank, Samples, Target]:
        bank = self.run.bank(self.matcher)
        samples = bank.samples()
        return bank, samples, Target(self.matcher, samples.points, self.run.drawings)

    def prepare(self, folder: Path) -> None:
        run, config = self.run, self.run.config
        terms = [name for terms in run.hook.sketchgan_loss_terms(run=run) for name in terms]
        if terms and not config.refine:
            logger.warning("No effect without refinement (add --kimg): %s", ", ".join(terms))
        bank, samples, target = self._matched
        report_matches(bank, samples, target, folder)
        chosen = Search(bank, samples, target, self.colours).run(
            config.sketch_strength, run.replayed
        )
        self.fit = Fit(run, self.generator.mapping, chosen, self.steps)

    def finish(self, tuned: Generator, folder: Path) -> None:
        bank, _, target = self._matched
        report_verdict(bank, target, tuned.mapping, self.run.config.sketch_matcher, folder)

    def step(self, index: int) -> None:
        self.run.statistics.report("Loss/G/loss", self.fit.step(index))

    def state_dict(self) -> dict[str, Any]:
        return self.fit.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fit.load_state_dict(state)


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

    def finish(self, tuned: Generator, folder: Path) -> None:
        with ranks.alone():  # A continued run has no bank yet, and the other ranks have ended.
            self.fast.finish(tuned, folder)

    def state_dict(self) -> dict[str, Any]:
        return self.paper.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.paper.load_state_dict(state)


def fast_method(run: Run) -> Method:
    if run.config.refine:
        return Refined(run)
    return Fast(run, run.config.total_steps)
