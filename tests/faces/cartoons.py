"""Aligned cartoon faces, as photos and as sketches."""

import numpy as np
from click.testing import CliRunner
from PIL import Image, ImageDraw

from sketch_plugin.cli import main
from sketch_plugin.faces.layout import Landmarks

LANDMARKS = Landmarks((0.35, 0.42), (0.65, 0.42), (0.5, 0.72))
TINY = ("--size", 32, "--width", 0.06, "--code-size", 16, "--batch", 4, "--windows", "paper")


def cartoon(is_open, as_sketch=False, width=0.33, skin="tan", size=128, zoom=1, shift=(0, 0)):
    image = Image.new("RGB", (size, size), "white" if as_sketch else "steelblue")

    def oval(centre, radii, colour):
        centre = (np.subtract(centre, 0.5) * zoom + 0.5 + shift) * size
        radii = np.multiply(radii, zoom * size)
        style = {"outline": "black", "width": 2} if as_sketch else {"fill": colour}
        ImageDraw.Draw(image).ellipse([*(centre - radii), *(centre + radii)], **style)

    oval((0.5, 0.5), (width, 0.44), skin)
    for eye in LANDMARKS[:2]:
        oval(eye, (0.07, 0.035), "black")
    oval((0.5, 0.57), (0.05, 0.02), "sienna")
    oval(LANDMARKS.mouth, (0.13, 0.015 + 0.075 * is_open), "black")
    return image


def write_faces(folder, count=24, as_sketch=False):
    """Those with an odd number have their mouth open."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for index in range(count):
        skin = tuple((rng.uniform(0.9, 1.1) * np.array([220, 180, 150])).astype(int))
        face = cartoon(index % 2, as_sketch, rng.uniform(0.3, 0.38), skin)
        face.save(folder / f"{('shut', 'open')[index % 2]}-{index:02d}.png")
    return folder


def face(*words, fails=False):
    """Runs `sketchgan face ...`, and returns what it printed."""
    result = CliRunner().invoke(main, ["face", *map(str, words)], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def pixels(path):
    return np.asarray(Image.open(path)).astype(float)
