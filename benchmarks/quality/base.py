"""What every base model offers to the methods that are scored on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from benchmarks.quality.tasks import Task

Scores = dict[str, float]
Result = tuple[Scores, Tensor]
"""The scores, and the first `SHOWN` pictures in [-1, 1]."""

SHOWN = 8
# Every method is scored on the same untruncated latents.
SEED = 12345


@dataclass
class Base(ABC):
    model: Path
    tasks: list[Task]
    accuracy: str
    """Of its judge, in words."""

    def accuracy_on(self, tasks: list[Task]) -> str:
        return self.accuracy

    @abstractmethod
    def baseline(self, name: str, task: Task, sketches: Path) -> Result | None:
        """`source`, `ceiling` or `chamfer`. None where it would take too long."""

    @abstractmethod
    def score_model(self, task: Task, path: Path) -> Result: ...
