"""The 1024 px face generator: whether the drawn thing shows, and what else changes."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.quality.base import SEED, SHOWN, Base, Result, Scores
from benchmarks.quality.caches import fingerprint, kept
from benchmarks.quality.face_judge import FaceJudge, Reading, portraits
from benchmarks.quality.face_sketches import face_sketches
from benchmarks.quality.tasks import Task
from sketch_plugin.metrics import look_kept
from sketch_plugin.models import ready_generator
from sketch_plugin.pictures import to_signed
from sketch_plugin.sampling import seeded_inputs

_SAMPLES = 64


def _person_kept(before: Tensor, after: Tensor) -> float:
    """1 if each latent gives the same picture, and 0 if it gives a stranger."""
    likeness = F.normalize(before) @ F.normalize(after).T
    strangers = likeness[~torch.eye(len(likeness), dtype=torch.bool)].mean()
    return ((likeness.diag().mean() - strangers) / (1 - strangers)).item()


class Faces(Base):
    def __init__(self, model: Path, data: Path, judges: Path) -> None:
        self._source = source = ready_generator(model)
        self.judge = FaceJudge(source, judges)
        tasks = [
            Task(
                f"{thing}-{hand}", thing, f"{count} sketch{'es' * (count > 1)}", half, four[:count]
            )
            for half, thing, hand, four in face_sketches(data)
            for count in (1, 4)
        ]
        super().__init__(model, tasks, "; ".join(self.judge.agreement.values()))
        self._z, _ = seeded_inputs(source, _SAMPLES, SEED)
        path = judges / f"faces-{fingerprint(source)}-before.pt"
        pixels = kept(path, lambda: portraits(source, source.mapping.w(self._z, None)))
        self._before = to_signed(pixels)
        self._read_before = self.judge.read(self._before)

    def accuracy_on(self, tasks: list[Task]) -> str:
        """Names only their things, so that a run of the open half gives away no held task."""
        things = dict.fromkeys([*(task.thing for task in tasks), "female"])
        return "; ".join(self.judge.agreement[thing] for thing in things)

    def _as_a_crowd(self, thing: str, new: Reading) -> Scores:
        old = self._read_before
        spread_was, spread = (
            self.judge.apart_from(thing, reading.embeddings).var(0).sum().sqrt()
            for reading in (old, new)
        )
        women_were, women = ((r.margins["female"] > 0).float().mean() for r in (old, new))
        scores = {
            "hit": (new.margins[thing] > 0).float().mean(),
            "spread": spread / spread_was,
            "drift: women": women - women_were,
            "drift: years": new.years.mean() - old.years.mean(),
            "drift: skin L*": new.skin.mean() - old.skin.mean(),
        }
        return {name: value.item() for name, value in scores.items()}

    def _as_pairs(self, thing: str, after: Tensor, new: Reading) -> Scores:
        old, look = self._read_before, look_kept(self._before, after)
        same_sex = (old.margins["female"] > 0) == (new.margins["female"] > 0)
        return {
            "brightness": look["brightness"],
            "colour": look["colour"],
            "person": _person_kept(
                *(self.judge.apart_from(thing, r.embeddings) for r in (old, new))
            ),
            "same sex": same_sex.float().mean().item(),
        }

    def _score(self, thing: str, after: Tensor, new: Reading) -> Result:
        scores = self._as_a_crowd(thing, new) | self._as_pairs(thing, after, new)
        return scores, after[:SHOWN].clone()

    def baseline(self, name: str, task: Task, sketches: Path) -> Result | None:
        if name == "source":
            return self._score(task.thing, self._before, self._read_before)
        if name == "ceiling":
            w = self.judge.labelled_w[self.judge.labelled_margins[task.thing] > 0]
            others = to_signed(portraits(self._source, w[:_SAMPLES]))
            return self._as_a_crowd(task.thing, self.judge.read(others)), others[:SHOWN].clone()
        return None

    def score_model(self, task: Task, path: Path) -> Result:
        tuned = ready_generator(path)
        after = to_signed(portraits(tuned, tuned.mapping.w(self._z, None)))
        return self._score(task.thing, after, self.judge.read(after))
