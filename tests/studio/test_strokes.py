import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt

from sketch_plugin.errors import UserError
from sketch_plugin.sketches import Drawing, render
from sketch_plugin.studio.strokes import from_drawing, read_upload, to_drawing, to_svg, to_zip

from .shapes import BOOT, TROUSERS

points = st.tuples(st.integers(0, 1000), st.integers(0, 1000))
sketches = st.lists(st.lists(points, min_size=1, max_size=8), min_size=1, max_size=4)


def apart_px(*drawings):
    """How far any ink of one lies from the other's, at 128 px."""
    first, second = render(drawings, 128, 2) < 160
    return max(distance_transform_edt(~a)[b].max() for a, b in [(first, second), (second, first)])


@given(sketches)
def test_joining_segments_into_strokes_keeps_the_drawing(sketch):
    drawing = to_drawing(sketch)
    assert apart_px(drawing, to_drawing(from_drawing(drawing))) <= 1


@given(sketches)
@settings(max_examples=10)
def test_training_reads_from_the_svg_what_was_drawn(sketch):
    sketch = [*BOOT, *sketch]
    (read,) = read_upload("sketch.svg", to_svg(sketch))
    assert apart_px(read, to_drawing(sketch)) <= 3


def test_a_saved_zip_opens_again_as_a_few_strokes_in_the_same_order():
    drawings = read_upload("SKETCHES.ZIP", to_zip([BOOT, TROUSERS] * 5))
    for drawing, original in zip(drawings, [BOOT, TROUSERS] * 5, strict=True):
        sketch = from_drawing(drawing)
        assert apart_px(to_drawing(sketch), to_drawing(original)) <= 2
        assert len(sketch) < 10 and sum(map(len, sketch)) < 500


def test_what_lies_beyond_the_frame_leaves_no_line_along_its_edge():
    segments = np.array([[(0.5, 0.5), (1.1, 0.5)], [(1.1, 0.5), (1.1, 0.9)]], np.float32)
    assert from_drawing(Drawing("", segments)) == [[(500, 500), (1000, 500)]]


def test_a_blank_canvas_is_blank_paper():
    assert np.all(render([to_drawing([])], 16, 2) == 255)


def test_an_uploads_name_is_never_a_path(sketch_folder, tmp_path):
    existing = sketch_folder / "box0.png"
    picture = existing.read_bytes()
    with pytest.raises(UserError) as refusal:
        read_upload(str(existing), b"no picture")
    assert refusal.value.message.startswith(f"{existing}: ")
    assert existing.read_bytes() == picture
    assert len(read_upload(str(tmp_path / "new.png"), picture)) == 1
    assert not any(tmp_path.iterdir())
