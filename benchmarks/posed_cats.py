"""Cat faces at known roll, offset and zoom on cluttered backgrounds.

As a command, writes a zip of them for `pretrain`: a model of one class, whose samples differ in
pose, colour and fur, as users' models do.
"""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import click
import cv2
import numpy as np
from PIL import Image

from sketch_plugin.photos import PhotoFiles

SIZE = 32
_CANVAS = 4 * SIZE
_FACE = 64


class Pose(NamedTuple):
    roll: float
    """Degrees, anticlockwise: a positive roll leans the top of the head to the picture's left."""
    x: float
    y: float
    """The face's centre, as a share of the frame from its top left."""
    zoom: float
    """The face's width, as a share of the frame."""


def random_pose(rng: np.random.Generator) -> Pose:
    zoom = rng.uniform(0.5, 0.95)
    x, y = 0.5 + rng.uniform(-1, 1, 2) * (1.05 - zoom) / 2
    return Pose(rng.uniform(-40, 40), x, y, zoom)


def placement(pose: Pose, source_px: int, frame_px: int) -> np.ndarray:
    """The affine map that puts a square picture in that pose."""
    centre = (source_px - 1) / 2
    matrix = cv2.getRotationMatrix2D((centre, centre), pose.roll, pose.zoom * frame_px / source_px)
    matrix[:, 2] += np.array([pose.x, pose.y]) * frame_px - 0.5 - centre
    return matrix


def _clutter(rng: np.random.Generator) -> np.ndarray:
    base = rng.uniform(40, 215) + rng.normal(0, 30, 3)
    canvas = cv2.resize(base + rng.normal(0, 15, (2, 2, 3)), (_CANVAS, _CANVAS))
    for _ in range(rng.integers(3, 7)):
        colour = (base + rng.normal(0, 35) + rng.normal(0, 20, 3)).tolist()
        a, b = rng.integers(-_CANVAS // 4, _CANVAS * 5 // 4, (2, 2)).tolist()
        shape = rng.integers(3)
        if shape == 0:
            cv2.rectangle(canvas, a, b, colour, cv2.FILLED)
        elif shape == 1:
            cv2.circle(canvas, a, int(rng.integers(8, _CANVAS // 4)), colour, cv2.FILLED)
        else:
            cv2.line(canvas, a, b, colour, int(rng.integers(3, 12)))
    return cv2.GaussianBlur(canvas, (0, 0), 1.5)


def make(faces_zip: Path, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 [count, SIZE, SIZE, 3] and the poses [count, 4]."""
    faces, rng = PhotoFiles(faces_zip, (3, _FACE, _FACE), False), np.random.default_rng(seed)
    # An oval, wider than tall like a cat's head. At this size the eyes alone would not show roll.
    down, across = np.mgrid[:_FACE, :_FACE] - (_FACE - 1) / 2
    radius = np.hypot(down / 0.75, across)
    mask = np.clip((_FACE / 2 - radius) / 2, 0, 1)[..., None]
    photos, poses = [], []
    for _ in range(count):
        pose, face = random_pose(rng), faces[int(rng.integers(len(faces)))][0].transpose(1, 2, 0)
        cut = np.concatenate([face[:, :: rng.choice([1, -1])] * mask, mask], 2, dtype=np.float32)
        layer = cv2.warpAffine(cut, placement(pose, _FACE, _CANVAS), (_CANVAS, _CANVAS))
        scene = layer[..., :3] + (1 - layer[..., 3:]) * _clutter(rng).astype(np.float32)
        photos.append(cv2.resize(scene, (SIZE, SIZE), interpolation=cv2.INTER_AREA))
        poses.append(pose)
    return np.clip(photos, 0, 255).round().astype(np.uint8), np.array(poses, np.float32)


@click.command()
@click.argument("faces_zip", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(faces_zip: Path, out: Path) -> None:
    with zipfile.ZipFile(out, "x") as archive:
        for index, photo in enumerate(make(faces_zip, 40_000, seed=0)[0]):
            file = io.BytesIO()
            Image.fromarray(photo).save(file, "PNG", compress_level=1)
            archive.writestr(f"{index:05d}.png", file.getvalue())


if __name__ == "__main__":
    main()
