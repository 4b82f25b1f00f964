"""The fixed tasks. Methods are tuned on the `open` half alone; `held` is scored at the end.

The `rare` tasks stand apart: they ask for a pose that under 0.5% of samples have. The `fresh` ones
have other poses, or other held drawings, and their scores have prompted no change.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks import fashion_mnist, posed_cats
from benchmarks.posed_cats import Pose
from benchmarks.quality.judge import Judge, trained_judge
from sketch_plugin.extractors.contour import Contour
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import Drawing, read_drawings, render
from sketch_plugin.sketches.drawing import FITTED_SPAN

HALVES = ("open", "held", "rare", "fresh")
# Sketches are handed over as files of this size, as a user's would be.
_CANVAS_PX = 256

Test = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    """Such as "4 human" or "30 extracted"."""
    half: str
    sketches: np.ndarray
    """uint8 [N, S, S]."""
    hits: Test
    """From the judge's outputs to whether each picture shows what was drawn."""
    reals: Tensor
    """The judge's features of real pictures that do."""


@dataclass(frozen=True)
class Base:
    judge: Judge
    accuracy: str
    tasks: list[Task]


def _pen(drawings: Sequence[Drawing]) -> np.ndarray:
    return render(drawings, _CANVAS_PX, 3.0)


def _outlines(pixels: Tensor) -> np.ndarray:
    outlines = F.interpolate(Contour()(to_signed(pixels)), _CANVAS_PX, mode="bicubic")
    return np.where(outlines[:, 0] < 0, 0, 255).astype(np.uint8)


def _own_drawings(drawings: Sequence[Drawing], half: str, count: int, turn: int) -> list[Drawing]:
    """Each half has every other line of the file. Tasks on one file take turns."""
    return list(drawings[HALVES.index(half) % 2 :: 2][turn % 3 * 5 :][count // 4 :][:count])


# Quick, Draw! word: the classes that count as hits, and the half that has all its drawings.
_WORDS = {
    "t-shirt": (["t-shirt"], "open"),
    "pants": (["trouser"], "held"),
    "shoe": (["sandal", "sneaker", "ankle boot"], "open"),
    "purse": (["bag"], "held"),
}
_EXTRACTED_CLASSES = {"ankle boot": "open", "dress": "open", "sneaker": "held", "bag": "held"}


def fashion(data: Path, work: Path, folder: Path) -> Base:
    def load(split: str) -> tuple[Tensor, Tensor]:
        photos, classes = map(torch.from_numpy, fashion_mnist.load(folder, split))
        return photos[:, None].expand(-1, 3, -1, -1), classes

    judge = trained_judge(work / "fashion-judge.pt", 10, lambda: load("train"), F.cross_entropy)
    pixels, classes = load("t10k")
    features, logits = judge.read(to_signed(pixels))

    def task(name: str, kind: str, half: str, sketches: np.ndarray, wanted: list[str]) -> Task:
        numbers = torch.tensor([fashion_mnist.CLASSES.index(name) for name in wanted])
        reals = features[torch.isin(classes, numbers)][:1000]
        return Task(
            name, kind, half, sketches, lambda out: torch.isin(out.argmax(1), numbers), reals
        )

    def tasks() -> Iterator[Task]:
        for word, (wanted, owner) in _WORDS.items():
            drawings = read_drawings([data / "quickdraw" / f"{word}.ndjson"])
            for half in HALVES[:2]:
                for count in (1, 4):
                    some = _own_drawings(drawings, half, count, turn=0)
                    yield task(word, f"{count} human", half, _pen(some), wanted)
            for turn in (1, 2):
                one = _pen(_own_drawings(drawings, "fresh", 1, turn))
                yield task(f"{word} {turn + 1}", "1 human", "fresh", one, wanted)
            yield task(word, "all human", owner, _pen(drawings), wanted)
        for name, half in _EXTRACTED_CLASSES.items():
            photos = pixels[classes == fashion_mnist.CLASSES.index(name)]
            for count in (1, 5, 30):
                yield task(name, f"{count} extracted", half, _outlines(photos[:count]), [name])

    accuracy = (logits.argmax(1) == classes).float().mean()
    return Base(judge, f"{accuracy:.3f} of test photos classed rightly", list(tasks()))


# Name: its half, the pose that is drawn, and the range of each part of a pose that counts as a hit.
POSES = {
    "tilted left": ("open", Pose(28, 0.5, 0.5, 0.85), {"roll": (10, 90), "zoom": (0.72, 2)}),
    "tilted right": ("held", Pose(-28, 0.5, 0.5, 0.85), {"roll": (-90, -10), "zoom": (0.72, 2)}),
    "small, top left": (
        "open",
        Pose(0, 0.33, 0.33, 0.58),
        {"x": (0, 0.47), "y": (0, 0.47), "zoom": (0, 0.72)},
    ),
    "small, bottom right": (
        "held",
        Pose(0, 0.67, 0.67, 0.58),
        {"x": (0.53, 1), "y": (0.53, 1), "zoom": (0, 0.72)},
    ),
    "large": ("open", Pose(0, 0.5, 0.5, 0.92), {"zoom": (0.8, 2)}),
    "small, centred": (
        "held",
        Pose(0, 0.5, 0.5, 0.56),
        {"x": (0.38, 0.62), "y": (0.38, 0.62), "zoom": (0, 0.68)},
    ),
    "small, top right": (
        "held",
        Pose(0, 0.67, 0.33, 0.58),
        {"x": (0.53, 1), "y": (0, 0.47), "zoom": (0, 0.72)},
    ),
    "small, tilted left": ("held", Pose(28, 0.5, 0.5, 0.6), {"roll": (10, 90), "zoom": (0, 0.72)}),
    "small, bottom left": (
        "held",
        Pose(0, 0.33, 0.67, 0.58),
        {"x": (0, 0.47), "y": (0.53, 1), "zoom": (0, 0.72)},
    ),
    "small, tilted right": (
        "fresh",
        Pose(-28, 0.5, 0.5, 0.6),
        {"roll": (-90, -10), "zoom": (0, 0.72)},
    ),
    "right": ("fresh", Pose(0, 0.65, 0.5, 0.66), {"x": (0.55, 1), "zoom": (0, 0.8)}),
    "high, tilted left": (
        "fresh",
        Pose(28, 0.5, 0.37, 0.68),
        {"roll": (10, 90), "y": (0, 0.47)},
    ),
    "small, in the corner": (
        "rare",
        Pose(0, 0.26, 0.26, 0.52),
        {"x": (0, 0.33), "y": (0, 0.33), "zoom": (0, 0.62)},
    ),
}
_POSE_MEAN, _POSE_SPREAD = torch.tensor([0, 0.5, 0.5, 0.725]), torch.tensor([23, 0.1, 0.1, 0.13])


def poses_of(outputs: Tensor) -> Tensor:
    return outputs * _POSE_SPREAD + _POSE_MEAN


def _within(ranges: dict[str, tuple[float, float]], outputs: Tensor) -> Tensor:
    parts = dict(zip(Pose._fields, poses_of(outputs).T, strict=True))
    inside = [(low <= parts[name]) & (parts[name] <= high) for name, (low, high) in ranges.items()]
    return torch.stack(inside).all(0)


def posed(drawings: Sequence[Drawing], pose: Pose) -> np.ndarray:
    """Each drawing's longer side takes the width of the face."""
    matrix = posed_cats.placement(pose, _CANVAS_PX, _CANVAS_PX)

    def place(drawing: Drawing) -> Drawing:
        points = ((drawing.segments - 0.5) / FITTED_SPAN + 0.5) * _CANVAS_PX
        moved = (points @ matrix[:, :2].T + matrix[:, 2]) / _CANVAS_PX
        return replace(drawing, segments=moved.astype(np.float32))

    return _pen([place(drawing) for drawing in drawings])


def cats(data: Path, work: Path) -> Base:
    def scenes(count: int, seed: int) -> tuple[Tensor, Tensor]:
        path = work / f"cats-{seed}.pt"
        if not path.exists():
            made = posed_cats.make(data / "photos" / "cat_faces_64.zip", count, seed)
            torch.save([torch.from_numpy(array) for array in made], path)
        photos, poses = torch.load(path)
        return photos.permute(0, 3, 1, 2), (poses - _POSE_MEAN) / _POSE_SPREAD

    judge = trained_judge(work / "cats-judge.pt", 4, lambda: scenes(40_000, 1), F.smooth_l1_loss)
    pixels, truth = scenes(12_000, 2)
    features, outputs = judge.read(to_signed(pixels))
    drawings = read_drawings([data / "quickdraw" / "cat.ndjson"])

    def tasks() -> Iterator[Task]:
        for turn, (name, (half, pose, ranges)) in enumerate(POSES.items()):
            hits = partial(_within, ranges)
            # As in the paper, the photos behind the sketches are alike in pose.
            nearness = (truth - (torch.tensor(pose) - _POSE_MEAN) / _POSE_SPREAD).norm(dim=1)
            sets = {f"{n} extracted": _outlines(pixels[nearness.argsort()[:n]]) for n in (1, 5, 30)}
            for count in (1, 4):
                sets[f"{count} human"] = posed(
                    _own_drawings(drawings, half, count, turn // 2), pose
                )
            sets["all human"] = posed(drawings, pose)
            for kind, sketches in sets.items():
                yield Task(name, kind, half, sketches, hits, features[hits(truth)][:1000])

    errors = (poses_of(outputs) - poses_of(truth)).abs().mean(0)
    accuracy = "mean errors of {:.1f} degrees, {:.3f} in x, {:.3f} in y and {:.3f} in zoom"
    return Base(judge, accuracy.format(*errors), list(tasks()))
