"""Finds the batch that a GPU has room for, by trying it."""

from collections.abc import Callable
from dataclasses import replace

import torch

from sketch_plugin.devices import own_randomness
from sketch_plugin.training.run import Method, Run


def with_affordable_batch(run: Run, build: Callable[[Run], Method]) -> Run:
    """Halves the batch until a plain step fits, and then one with R1 beside Adam's state."""
    while run.config.batch > 1:
        try:
            _try_steps(build(run), run.device)
            break
        except torch.OutOfMemoryError:
            run = replace(run, config=replace(run.config, batch=run.config.batch // 2))
        finally:
            run.statistics.collect()
    return run


def _try_steps(method: Method, device: torch.device) -> None:
    with own_randomness(device):
        for index in (1, 0):
            method.step(index)
