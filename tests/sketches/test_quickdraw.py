import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.errors import UserError
from sketch_plugin.sketches import read_drawings

GOOD = '{"word": "é", "drawing": [[[0, 255, 255], [0, 0, 51]], [[51], [51]]]}'


def read(folder, text, placement="auto", encoding="utf-8"):
    (folder / "a.ndjson").write_bytes(text.encode(encoding))
    return read_drawings([folder / "a.ndjson"], placement)


def test_keep_uses_the_simplified_canvas(tmp_path):
    (drawing,) = read(tmp_path, GOOD, "keep")
    expected = [[[0, 0], [1, 0]], [[1, 0], [1, 0.2]], [[0.2, 0.2], [0.2, 0.2]]]
    np.testing.assert_allclose(drawing.segments, expected, atol=1e-6)


def test_bom_crlf_blank_lines_and_raw_form(tmp_path):
    raw = '{"drawing": [[[-5.5, 504.5, 504.5], [9, 9, 111], [0, 17, 40]], [[96.5], [111], [90]]]}'
    simplified, timed = read(tmp_path, f"\ufeff{GOOD}\r\n \r\n{raw}\r\n\r\n")
    assert (simplified.name, timed.name) == ("a-1", "a-3")
    np.testing.assert_allclose(simplified.segments, timed.segments, atol=1e-6)


def test_bom_on_a_blank_line(tmp_path):
    assert [drawing.name for drawing in read(tmp_path, f"\ufeff\n{GOOD}")] == ["a-2"]


@given(st.lists(st.tuples(*[st.integers(-2000, 2000)] * 2), min_size=2, unique=True))
def test_fitting_centres_and_never_stretches(tmp_path_factory, points):
    record = json.dumps({"drawing": [list(zip(*points, strict=True))]})
    placed = read(tmp_path_factory.mktemp("fit"), record)[0].segments.reshape(-1, 2)
    extent = np.ptp(points, axis=0)
    np.testing.assert_allclose(np.ptp(placed, axis=0), 0.875 * extent / extent.max(), atol=1e-6)
    np.testing.assert_allclose(placed.min(axis=0) + placed.max(axis=0), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (GOOD[:-5], "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep nesting"),
        ("[]", '"drawing" list'),
        ('{"word": "cat"}', '"drawing" list'),
        ('{"drawing": [[1, 2]]}', '"drawing" list'),
        ('{"drawing": [[[[1, 2]], [[3, 4]]]]}', '"drawing" list'),
        ('{"drawing": [[[1, 2], [3, 4], [5, 6], [7, 8]]]}', '"drawing" list'),
        ('{"drawing": [[[1, 2], [1]]]}', "2 x and 1 y"),
        ('{"drawing": [[[1, null], [1, 2]]]}', "out of range"),
        ('{"drawing": [[[1, 1e999], [1, 2]]]}', "out of range"),
        ('{"drawing": [[[], []]]}', "blank"),
    ],
)
def test_errors_name_the_line(tmp_path, line, cause):
    with pytest.raises(UserError, match=f"a.ndjson: line 3: .*{cause}"):
        read(tmp_path, f"{GOOD}\n\n{line}\n")


def test_empty_file(tmp_path):
    with pytest.raises(UserError, match=r"a\.ndjson: holds no drawings"):
        read(tmp_path, "\n")
