"""Place, size and lean, as read from drawings and from masks."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from sketch_plugin.matching import foreground
from sketch_plugin.matching.descriptors import Describer
from sketch_plugin.matching.index import Index
from sketch_plugin.matching.layout import drawn_layout, has_background, small_ink, subject_layout
from sketch_plugin.matching.matcher import Matcher
from sketch_plugin.pictures import to_signed


def picture(box, roll=0, fill=None, lines=()):
    """An upright rectangle in a frame of 100, rolled about its centre."""
    image = Image.new("L", (100, 100), 255)
    ImageDraw.Draw(image).rectangle(box, fill, outline=0, width=4)
    centre = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    image = image.rotate(roll, Image.Resampling.BILINEAR, center=centre, fillcolor=255)
    for line in lines:
        ImageDraw.Draw(image).line(line, 0, 4)
    return small_ink(to_signed(torch.from_numpy(np.array(image)))[None, None])


@given(st.integers(30, 70), st.integers(30, 70), st.integers(-35, 35))
def test_a_drawing_and_a_mask_of_one_thing_have_one_layout(x, y, roll):
    box = (x - 22, y - 14, x + 22, y + 14)
    within = (x - 20, y - 12, x + 20, y + 12)  # the middle of the pen
    drawn, masked = drawn_layout(picture(box, roll))[0], subject_layout(picture(within, roll, 0))[0]
    torch.testing.assert_close(drawn[:5], masked[:5], atol=0.5, rtol=0)
    assert F.cosine_similarity(drawn[5:], masked[5:], 0) > 0.9
    assert (drawn[:2] * 0.09).tolist() == pytest.approx([x / 100 - 0.5, y / 100 - 0.5], abs=0.025)


@pytest.mark.parametrize("box", [(20, 35, 80, 65), (35, 20, 65, 80)], ids=["wide", "tall"])
@pytest.mark.parametrize("roll", [-30, 0, 20])
def test_lean_does_not_depend_on_proportions(box, roll):
    cos, sin = drawn_layout(picture(box, roll))[0, 5:]
    assert -math.degrees(math.atan2(sin, cos)) / 4 == pytest.approx(roll, abs=4)


def test_only_strokes_that_leave_the_frame_make_a_background():
    drawings = [
        picture((30, 30, 70, 60), lines=[(10, 80, 90, 80)]),
        picture((10, 30, 90, 80), lines=[(50, 30, 50, 0)]),
        picture((30, 30, 70, 60), lines=[(0, 80, 100, 80)]),
        picture((12, 12, 40, 40), lines=[(0, 20, 5, 20), (0, 32, 5, 32)]),
    ]
    assert has_background(torch.cat(drawings)).tolist() == [False, False, True, False]


def test_matches_are_few_and_near_for_an_unusual_place_and_many_for_a_usual_one():
    def at(x, y, **options):
        return picture((x - 15, y - 11, x + 15, y + 11), **options)

    def described(ink):
        return {**Describer(torch.float32)(1 - 2 * ink), "small ink": ink}

    places = np.random.default_rng(0).normal(50, 11, (400, 2)).clip(18, 82)
    bank = described(torch.cat([at(*place) for place in places]))
    bank["layout"] = subject_layout(torch.cat([at(*place, fill=0) for place in places]))
    index = Index(bank)

    def matches(place, strength=0.5):
        sketch = described(at(*place))
        matcher = Matcher(index, sketch, sketch)
        scores = matcher(bank)[0]
        return places[scores[:, 0] >= matcher.cuts(scores.amax(0), strength)]

    assert np.abs(matches((28, 28)).mean(0) - 28).max() < 7
    assert len(matches((50, 50))) > 2 * len(matches((28, 28)))
    assert len(matches((50, 50), 0)) > len(matches((50, 50))) > len(matches((50, 50), 1))


def test_the_subject_is_found_before_a_background(monkeypatch):
    monkeypatch.setattr(foreground, "_STEPS", 200)
    boxes = [(x, y, x + 36, y + 30) for x in range(5, 60, 7) for y in range(5, 65, 7)]
    masks = F.avg_pool2d(torch.cat([picture(box, fill=0) for box in boxes]), 2)
    state = torch.get_rng_state()
    find = foreground.Foreground(torch.cat([picture(box) for box in boxes]), masks)
    assert torch.equal(torch.get_rng_state(), state)
    box = (12, 12, 48, 42)
    scene = picture(box, lines=[(0, 85, 100, 70), (80, 0, 90, 100)])
    wanted = subject_layout(picture(box, fill=0))[0, :3]
    assert (drawn_layout(scene)[0, :3] - wanted).norm() > 4
    assert (subject_layout(find(scene))[0, :3] - wanted).norm() < 1
