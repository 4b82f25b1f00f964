"""The values that a run reports, summarised once a tick."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, TypedDict

import torch
from torch import Tensor


class Summary(TypedDict):
    num: int
    mean: float
    std: float


class Statistics(Protocol):
    def report(self, name: str, values: Tensor | float) -> object:
        """Must not wait for the device."""

    def collect(self) -> dict[str, Summary]:
        """What was reported since the last call."""


class KeptValues:
    def __init__(self) -> None:
        self._values: dict[str, list[Tensor | list[float]]] = defaultdict(list)

    def report(self, name: str, values: Tensor | float) -> None:
        values = torch.as_tensor(values).detach().flatten()
        # Thousands of tiny tensors among a step's large ones would fragment the heap by gigabytes.
        self._values[name].append(values.tolist() if values.is_cpu else values)

    def collect(self) -> dict[str, Summary]:
        kept = {
            name: torch.cat([torch.as_tensor(part) for part in parts]).cpu().double()
            for name, parts in self._values.items()
        }
        self._values.clear()
        return {
            name: Summary(num=len(all_), mean=all_.mean().item(), std=all_.std(correction=0).item())
            for name, all_ in kept.items()
        }


class Relay:
    """Passes reports on, but can hold them back from work that is replayed or shared by ranks."""

    def __init__(self, statistics: Statistics) -> None:
        self.collect, self._statistics = statistics.collect, statistics
        self._held: list[tuple[str, Tensor]] | None = None

    def report(self, name: str, values: Tensor | float) -> None:
        if self._held is not None and isinstance(values, Tensor):
            self._held.append((name, values.detach().flatten().float()))
        else:
            self._statistics.report(name, values)

    @contextmanager
    def holding(self) -> Iterator[list[tuple[str, Tensor]]]:
        self._held = []
        try:
            yield self._held
        finally:
            self._held = None
