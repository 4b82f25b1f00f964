import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.errors import UserError
from sketch_plugin.sketches import render

from .pictures import CAT, as_drawing, canvas, read_back

points = st.tuples(*[st.floats(0, 1, width=32)] * 2)


def ink_px(image):
    return (255 - image).sum() / 255


@given(
    size=st.sampled_from([16, 32, 100, 1024]),
    width=st.floats(0.5, 6),
    y=st.floats(0.3, 0.7),
)
def test_a_line_has_the_asked_width_wherever_it_falls(size, width, y):
    (image,) = render([as_drawing([np.array([[0, y], [1, y]])])], size, width)
    assert (image.shape, image.dtype) == ((size, size), np.uint8)
    assert ink_px(image[:, size // 2]) == pytest.approx(width, abs=0.01)


@given(start=points, end=points, width=st.floats(1, 12))
def test_matches_distances_computed_for_every_pixel(start, end, width):
    (image,) = render([as_drawing([np.array([start, end])])], 24, width)
    centres = np.indices((24, 24))[::-1].transpose(1, 2, 0) + 0.5
    samples = np.linspace(start, end, 1500) * 24
    distance = np.linalg.norm(centres[:, :, None] - samples, axis=-1).min(axis=-1)
    np.testing.assert_allclose(image, 255 * np.clip(distance + 0.5 - width / 2, 0, 1), atol=3)


@pytest.mark.parametrize(("size", "width"), [(32, 1.25), (256, 2.5), (1024, 8)])
def test_thick_thin_and_vector_strokes_carry_the_same_ink(tmp_path, size, width):
    traced = [read_back(tmp_path, canvas(width=pen)) for pen in (1, 10)]
    vector, *others = render([as_drawing(CAT), *traced], size, width)
    assert [ink_px(image) for image in others] == pytest.approx([ink_px(vector)] * 2, rel=0.05)


def test_refuses_more_than_memory_holds():
    with pytest.raises(UserError, match="10,000 sketches at 1024 px"):
        render([as_drawing(CAT)] * 10_000, 1024, 2)
