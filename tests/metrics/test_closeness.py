import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from sketch_plugin.extractors.contour import Contour
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.metrics.strokes import stroke_maps, stroke_match
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import Drawing, render

NECKS = {"v": 0.3, "crew": 0.09}


def shirt(neck, body=0.22, sleeve=0.33, drop=0.0):
    left = [(0.11, 0.05), (0.25, 0.11), (sleeve, 0.33 + drop), (body + 0.02, 0.39 + drop)]
    left += [(body, 0.31 + drop), (body, 0.93)]
    side = np.array(left, np.float32)
    return np.concatenate([[(0, NECKS[neck])], side * (-1, 1), side[::-1]]) + np.array([0.5, 0])


def sketch(corners, size):
    segments = np.stack([corners, np.roll(corners, -1, 0)], 1).astype(np.float32)
    pixels = render([Drawing("shirt", segments)], size, Contour().stroke_width_px(size))
    return torch.from_numpy(pixels)[:, None]


def photo(corners, size):
    image = Image.new("RGB", (512, 512))
    ImageDraw.Draw(image).polygon((corners * 512).flatten().tolist(), "silver")
    return to_signed(torch.from_numpy(np.array(image.reduce(512 // size))).permute(2, 0, 1)[None])


@pytest.mark.parametrize("size", [32, 128])
@pytest.mark.parametrize(("drawn", "other"), [("v", "crew"), ("crew", "v")])
def test_the_drawn_neckline_counts_for_more_than_exact_proportions(drawn, other, size):
    closeness = Closeness(sketch(shirt(drawn), size), Contour(), torch.device("cpu"))
    right = photo(shirt(drawn, body=0.29, sleeve=0.42, drop=0.06), size)
    scores = closeness(torch.cat([right, photo(shirt(other), size)]))[:, 0]
    assert scores[0] > scores[1] + 0.03


def test_the_match_runs_from_a_blank_page_to_one_of_many_sketches():
    shirts = [shirt(neck, body) for neck in NECKS for body in np.linspace(0.1, 0.3, 6)]
    drawings = to_signed(torch.cat([sketch(corners, 64) for corners in shirts]))
    maps = stroke_maps(drawings)
    assert stroke_match(maps, maps).tolist() == pytest.approx([1] * 12, abs=1e-3)
    assert stroke_match(stroke_maps(torch.ones(1, 1, 64, 64)), maps) < 0.01
