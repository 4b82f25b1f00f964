import cv2
import numpy as np
import pytest

from sketch_plugin.errors import UserError

from .pictures import CAT, FENCE, agreement, box, ellipse, photograph, read_back, sheet

PENCIL = {"pen": (185, 185, 185), "width": 2}
# Where the page's corners do not show, the camera's angle cannot be undone.
SQUARE_ON = {"tilt": 0, "turn": 0}


def recovered(folder, picture, strokes=CAT):
    drawing = read_back(folder, picture, "photo.jpg", quality=85)
    return agreement(drawing, strokes, fitted=True, slack=0.02)


@pytest.mark.parametrize(
    ("page", "camera"),
    [
        pytest.param(PENCIL, {"shadow": 0.7}, id="pencil in deep shadow"),
        pytest.param({"pen": (220, 40, 40), "width": 22}, {}, id="red marker"),
        pytest.param({}, {"penumbra": 0.001}, id="hard shadow"),
        pytest.param({}, {"desk": (200, 190, 170), "distance": 1.4}, id="pale desk"),
        pytest.param(PENCIL, {"desk": (40, 40, 45), "distance": 1.5}, id="streaky dark desk"),
        pytest.param({}, {"tilt": 38, "distance": 1.2}, id="steep angle"),
        pytest.param({}, {"desk": (235, 233, 228), **SQUARE_ON}, id="white desk"),
        pytest.param({"ruling": "lines"}, {"distance": 1.9, "turn": 25}, id="far and askew"),
        pytest.param({"ruling": "lines"}, {"distance": 0.6, **SQUARE_ON}, id="no desk in view"),
        pytest.param({"ruling": "lines", **PENCIL}, {"curl": 18}, id="pencil on curled rules"),
        pytest.param({"ruling": "lines", "print_colour": (70,) * 3}, {}, id="dark rules"),
        pytest.param({"ruling": "squares"}, {}, id="squared paper"),
    ],
)
def test_only_the_drawing_is_left_in_true_proportion(tmp_path, page, camera):
    assert recovered(tmp_path, photograph(sheet(**page), **camera)) > 0.93


def test_chalk_on_a_dark_page(tmp_path):
    assert recovered(tmp_path, photograph(~sheet(), desk=(190, 160, 120))) > 0.97


@pytest.mark.parametrize("ruling", [None, "lines"])
@pytest.mark.parametrize("strokes", [FENCE, [*CAT, np.array([[-0.12, 0.8], [1.05, 0.81]])]])
def test_drawn_straight_lines_stay(tmp_path, strokes, ruling):
    assert recovered(tmp_path, photograph(sheet(strokes, ruling=ruling)), strokes) > 0.97


def test_filled_shape_is_not_taken_for_a_shadow(tmp_path):
    page = cv2.circle(sheet(), (120 + 320, 260 + 576), 64, (30, 30, 30), -1)
    assert recovered(tmp_path, photograph(page), [*CAT, ellipse(0.5, 0.9, 0.1, 0.1)]) > 0.97


def test_thick_drawn_frame_is_not_taken_for_the_desk(tmp_path):
    strokes = [box(0.1, 0.1, 0.9, 0.9), ellipse(0.5, 0.5, 0.2, 0.2)]
    photo = photograph(sheet(strokes, width=28), distance=0.6, **SQUARE_ON)
    assert recovered(tmp_path, photo, strokes) > 0.95


def test_dust_and_punched_holes_do_not_shrink_the_drawing(tmp_path):
    page = cv2.circle(sheet(), (700, 1050), 3, (0, 0, 0), -1)
    for y in (400, 780):
        cv2.circle(page, (45, y), 12, (120, 80, 50), -1)
    assert recovered(tmp_path, photograph(page)) > 0.97


def test_page_on_a_flat_black_desk(tmp_path):
    assert recovered(tmp_path, np.pad(sheet(), ((90, 90), (200, 200), (0, 0)))) > 0.97


def test_one_bit_scan_of_ruled_paper_with_a_black_edge(tmp_path):
    scan = sheet(ruling="lines")[..., 0] > 200
    scan[:, -30:] = False
    assert agreement(read_back(tmp_path, scan), fitted=True) > 0.93


def test_clean_scan_loses_dust_and_a_thin_edge(tmp_path):
    scan = cv2.circle(sheet(), (700, 1050), 2, (0, 0, 0), -1)
    scan[:, -5:] = 90
    assert recovered(tmp_path, scan) > 0.97


def test_keep_takes_the_page_as_the_canvas(tmp_path):
    drawing = read_back(tmp_path, photograph(sheet()), "photo.jpg", "keep")
    on_page = [(stroke * 640 + (120 + (1188 - 840) / 2, 260)) / 1188 for stroke in CAT]
    assert agreement(drawing, on_page) > 0.95


@pytest.mark.parametrize("ruling", [None, "lines", "squares"])
def test_blank_page_is_named(tmp_path, ruling):
    with pytest.raises(UserError, match=r"photo\.jpg: is blank"):
        recovered(tmp_path, photograph(sheet([], ruling=ruling)))
