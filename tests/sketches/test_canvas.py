import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sketch_plugin.errors import UserError
from sketch_plugin.sketches import render

from .pictures import CAT, FENCE, agreement, box, canvas, draw, ellipse, read_back


@pytest.mark.parametrize("size", [(700, 400), (400, 900)])
def test_oblong_canvas_is_fitted_without_stretching(tmp_path, size):
    assert agreement(read_back(tmp_path, canvas(size=size)), fitted=True) > 0.98


def test_placement_overrides(tmp_path):
    assert agreement(read_back(tmp_path, canvas(), placement="fit"), fitted=True) > 0.98
    kept = read_back(tmp_path, canvas(size=(800, 400)), placement="keep")
    assert agreement(kept, [stroke / 2 + (0, 0.25) for stroke in CAT]) > 0.98


@pytest.mark.parametrize("size", [(400, 400), (440, 400)])
@pytest.mark.parametrize("strokes", [FENCE, [*CAT, box(0.02, 0.02, 0.98, 0.98)]])
def test_drawn_frames_and_parallels_stay(tmp_path, strokes, size):
    drawing = read_back(tmp_path, canvas(strokes, size=size), placement="fit")
    assert agreement(drawing, strokes, fitted=True) > 0.98


def test_stripes_across_a_square_canvas_stay(tmp_path):
    stripes = [np.array([[0, y], [1, y]]) for y in np.linspace(0.05, 0.95, 14)]
    assert agreement(read_back(tmp_path, canvas(stripes)), stripes) > 0.98


@pytest.mark.parametrize("grey", [170, 245])
def test_pale_grid_of_a_notes_app_goes(tmp_path, grey):
    image = canvas([], size=(600, 600))
    image[10::30] = image[:, 10::30] = grey
    assert agreement(read_back(tmp_path, draw(image, CAT, (0, 0, 0), 3))) > 0.97


@pytest.mark.parametrize("turn", [0, 2])
def test_dark_mode_screenshot_loses_its_toolbar(tmp_path, turn):
    image = canvas(pen=(235,) * 3, paper=(28, 28, 30), size=(400, 800))
    image[-90:] = 60
    for x in range(50, 400, 100):
        cv2.circle(image, (x, 755), 18, (250, 200, 0), -1)
    drawing = read_back(tmp_path, np.rot90(image, turn))
    assert agreement(drawing, [1 - s for s in CAT] if turn else CAT, fitted=True) > 0.98


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("shape", [ellipse(0.5, 0.5, 0.45, 0.4), box(0.2, 0.3, 0.8, 0.7)])
def test_silhouette_becomes_its_outline(tmp_path, shape, invert):
    image = cv2.fillPoly(canvas([]), [(shape * 400).astype(np.int32)], (0, 0, 0))
    assert agreement(read_back(tmp_path, ~image if invert else image), [shape]) > 0.98


def test_solid_pupil_becomes_a_ring_and_a_dot_stays(tmp_path):
    image = cv2.circle(canvas(), (128, 184), 17, (0, 0, 0), -1)
    drawing = read_back(tmp_path, cv2.circle(image, (360, 40), 2, (0, 0, 0), -1))
    assert agreement(drawing) > 0.97
    (rendered,) = render([drawing], 400, 4)
    assert (rendered[184, 128], rendered[40, 360]) == (255, 0)


def test_thick_stroke_among_thin_ones_is_one_line(tmp_path):
    ground = np.array([[0.1, 0.9], [0.9, 0.85]])
    image = draw(canvas(width=1), [ground], (0, 0, 0), 14)
    assert agreement(read_back(tmp_path, image), [*CAT, ground], slack=0.008) > 0.95


def test_grey_pen_beside_a_black_one_stays(tmp_path):
    image = draw(canvas(CAT[:3]), CAT[3:], (190, 190, 190), 3)
    assert agreement(read_back(tmp_path, image)) > 0.98


@pytest.mark.parametrize("colour", ["white", "black", "#80c0ff", "#00000000"])
def test_blank_canvas_is_named(tmp_path, colour):
    with pytest.raises(UserError, match=r"empty\.png: is blank"):
        read_back(tmp_path, Image.new("RGBA", (64, 64), colour), "empty.png")


@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 7, 40, 3000])] * 2, st.integers(2, 4)).filter(
        lambda shape: min(shape[:2]) < 3000
    ),
    levels=st.sampled_from([2, 256]),
    seed=st.integers(0, 99),
)
def test_any_pixels_give_a_drawing_or_a_message(tmp_path_factory, shape, levels, seed):
    noise = np.random.default_rng(seed).integers(levels, size=shape) * (255 // (levels - 1))
    try:
        segments = read_back(tmp_path_factory.mktemp("noise"), noise.astype(np.uint8)).segments
    except UserError as error:
        assert "is blank" in error.message
    else:
        assert 0 <= segments.min() <= segments.max() <= 1
