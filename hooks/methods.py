"""The built-in tuning methods, matcher and loss term."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from sketch_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    from sketch_plugin.matching.protocol import MatcherFactory
    from sketch_plugin.training.run import LossTerm, Method, Run


@hookimpl
def sketchgan_methods() -> Mapping[str, Callable[[Run], Method]]:
    from sketch_plugin.metrics.mean_shift import MeanShift, by_chamfer, by_retrieval
    from sketch_plugin.training.fast.method import fast_method
    from sketch_plugin.training.paper import paper_method

    return {
        "fast": fast_method,
        "paper": paper_method,
        "chamfer-shift": partial(MeanShift, by_chamfer),
        "retrieval-shift": partial(MeanShift, by_retrieval),
    }


@hookimpl
def sketchgan_matchers() -> Mapping[str, MatcherFactory]:
    from sketch_plugin.matching.builtin import DoodleMatcher

    return {"dinov2": DoodleMatcher}


@hookimpl
def sketchgan_loss_terms(run: Run) -> Mapping[str, LossTerm]:
    from sketch_plugin.training.paper import weight_regulariser

    return {"weight_reg": weight_regulariser(run)} if run.config.sketch_weight_reg else {}
