"""The posed cats, which test only place, size and lean."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks import posed_cats
from benchmarks.posed_cats import Pose
from benchmarks.quality.caches import kept
from benchmarks.quality.judge import trained_judge
from benchmarks.quality.small_bases import SmallBase, Target
from benchmarks.quality.tasks import CANVAS_PX, Task, draw, outlines, pen
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import Drawing, read_drawings
from sketch_plugin.sketches.drawing import FITTED_SPAN

# Name: its half, the pose that is drawn, and the range of each part of a pose that counts as a hit.
# An "extra" pose is open, but left out unless asked for.
POSES: dict[str, tuple[str, Pose, dict[str, tuple[float, float]]]] = {
    "tilted left": ("open", Pose(28, 0.5, 0.5, 0.85), {"roll": (10, 90), "zoom": (0.72, 2)}),
    "tilted right": ("extra", Pose(-28, 0.5, 0.5, 0.85), {"roll": (-90, -10), "zoom": (0.72, 2)}),
    "small, top left": (
        "open",
        Pose(0, 0.33, 0.33, 0.58),
        {"x": (0, 0.47), "y": (0, 0.47), "zoom": (0, 0.72)},
    ),
    "small, bottom right": (
        "extra",
        Pose(0, 0.67, 0.67, 0.58),
        {"x": (0.53, 1), "y": (0.53, 1), "zoom": (0, 0.72)},
    ),
    "large": ("open", Pose(0, 0.5, 0.5, 0.92), {"zoom": (0.8, 2)}),
    "small, centred": (
        "extra",
        Pose(0, 0.5, 0.5, 0.56),
        {"x": (0.38, 0.62), "y": (0.38, 0.62), "zoom": (0, 0.68)},
    ),
    "small, top right": (
        "extra",
        Pose(0, 0.67, 0.33, 0.58),
        {"x": (0.53, 1), "y": (0, 0.47), "zoom": (0, 0.72)},
    ),
    "small, tilted left": ("extra", Pose(28, 0.5, 0.5, 0.6), {"roll": (10, 90), "zoom": (0, 0.72)}),
    "small, bottom left": (
        "extra",
        Pose(0, 0.33, 0.67, 0.58),
        {"x": (0, 0.47), "y": (0.53, 1), "zoom": (0, 0.72)},
    ),
    "small, tilted right": (
        "held",
        Pose(-28, 0.5, 0.5, 0.6),
        {"roll": (-90, -10), "zoom": (0, 0.72)},
    ),
    "right": ("held", Pose(0, 0.65, 0.5, 0.66), {"x": (0.55, 1), "zoom": (0, 0.8)}),
    "high, tilted left": (
        "held",
        Pose(28, 0.5, 0.37, 0.68),
        {"roll": (10, 90), "y": (0, 0.47)},
    ),
    "small, in the corner": (
        "extra",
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


def posed(drawings: Sequence[Drawing], pose: Pose) -> list[np.ndarray]:
    """Each drawing's longer side takes the width of the face."""
    matrix = posed_cats.placement(pose, CANVAS_PX, CANVAS_PX)

    def place(drawing: Drawing) -> Drawing:
        points = ((drawing.segments - 0.5) / FITTED_SPAN + 0.5) * CANVAS_PX
        moved = (points @ matrix[:, :2].T + matrix[:, 2]) / CANVAS_PX
        return replace(drawing, segments=moved.astype(np.float32))

    return pen([place(drawing) for drawing in drawings])


def cats(model: Path, data: Path, judges: Path) -> SmallBase:
    def scenes(count: int, seed: int) -> tuple[Tensor, Tensor]:
        made = posed_cats.make(data / "photos" / "cat_faces_64.zip", count, seed)
        photos, poses = map(torch.from_numpy, made)
        return photos.permute(0, 3, 1, 2), (poses - _POSE_MEAN) / _POSE_SPREAD

    judge = trained_judge(judges / "cats-judge.pt", 4, lambda: scenes(40_000, 1), F.smooth_l1_loss)

    def tested() -> tuple[Tensor, ...]:
        pixels, truth = scenes(12_000, 2)
        return pixels, truth, *judge.read(to_signed(pixels))

    pixels, truth, features, outputs = kept(judges / "cats-test.pt", tested)
    drawings = read_drawings([data / "quickdraw" / "cat.ndjson"])

    def tasks() -> Iterator[Task]:
        for turn, (name, (group, pose, _)) in enumerate(POSES.items()):
            half, extra = "held" if group == "held" else "open", group == "extra"
            for count in (1, 4):
                sketches = posed(draw(drawings, half, count, turn), pose)
                yield Task(name, name, f"{count} human", half, sketches, extra)
            if half == "open":
                # As in the paper, the photos behind the sketches are alike in pose.
                nearness = (truth - (torch.tensor(pose) - _POSE_MEAN) / _POSE_SPREAD).norm(dim=1)
                sketches = outlines(pixels[nearness.argsort()[:5]])
                yield Task(name, name, "5 extracted", half, sketches, extra=turn > 0)

    targets = {
        name: Target(partial(_within, ranges), features[_within(ranges, truth)][:1000])
        for name, (_, _, ranges) in POSES.items()
    }
    errors = (poses_of(outputs) - poses_of(truth)).abs().mean(0)
    accuracy = "mean errors of {:.1f} degrees, {:.3f} in x, {:.3f} in y and {:.3f} in zoom"
    return SmallBase(model, list(tasks()), accuracy.format(*errors), judge.read, targets)
