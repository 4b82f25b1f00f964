"""Place, size and lean, as read from drawings and from masks."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from sketch_plugin.matching.layout import drawn_layout, subject_layout
from sketch_plugin.matching.lines import ink_of
from sketch_plugin.pictures import to_signed


def picture(box, roll=0, fill=None):
    """An upright rectangle in a frame of 100, rolled about its centre."""
    image = Image.new("L", (100, 100), 255)
    ImageDraw.Draw(image).rectangle(box, fill, outline=0, width=4)
    centre = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    image = image.rotate(roll, Image.Resampling.BILINEAR, center=centre, fillcolor=255)
    return ink_of(to_signed(torch.from_numpy(np.array(image)))[None, None])


@given(st.integers(30, 70), st.integers(30, 70), st.integers(-35, 35))
def test_a_drawing_and_a_mask_of_one_thing_have_one_layout(x, y, roll):
    box = (x - 22, y - 14, x + 22, y + 14)
    drawn, masked = drawn_layout(picture(box, roll))[0], subject_layout(picture(box, roll, 0))[0]
    torch.testing.assert_close(drawn[:2], masked[:2], atol=0.045, rtol=0)
    torch.testing.assert_close(drawn[2], masked[2], atol=0.012, rtol=0)
    assert F.cosine_similarity(drawn[3:], masked[3:], 0) > 0.9
    assert drawn[:2].tolist() == pytest.approx([x / 100 - 0.5, y / 100 - 0.5], abs=0.025)


@pytest.mark.parametrize("box", [(20, 35, 80, 65), (35, 20, 65, 80)], ids=["wide", "tall"])
@pytest.mark.parametrize("roll", [-30, 0, 20])
def test_lean_does_not_depend_on_proportions(box, roll):
    cos, sin = drawn_layout(picture(box, roll))[0, 3:]
    assert -math.degrees(math.atan2(sin, cos)) / 4 == pytest.approx(roll, abs=4)
