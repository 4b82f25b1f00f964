"""Finds the batch that a GPU has room for, by trying it."""

import gc
from collections.abc import Callable
from dataclasses import replace

import torch

from sketch_plugin.devices import own_randomness
from sketch_plugin.training.run import Method, Run


def with_affordable_batch(run: Run, build: Callable[[Run], Method]) -> Run:
    """Halves the batch until the first step fits, which has every penalty."""
    while run.config.batch > 1 and not _fits(run, build):
        run = replace(run, config=replace(run.config, batch=run.config.batch // 2))
    return run


def _fits(run: Run, build: Callable[[Run], Method]) -> bool:
    try:
        with own_randomness(run.device):
            build(run).step(0)
    except torch.OutOfMemoryError:
        return False
    finally:
        run.statistics.collect()
        gc.collect()  # A method and its phases refer to each other, and hold whole networks.
    return True
