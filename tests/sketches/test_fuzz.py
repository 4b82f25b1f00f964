"""Whatever the bytes, a reader gives sound drawings or one plain error."""

import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from sketch_plugin import UserError, limits
from sketch_plugin.sketches import read_drawings, render

from .pictures import canvas

RECORD = b'{"drawing": [[[0, 255, 255], [0, 0, 51]], [[51], [51], [7]]]}\n'
NUMBERS = st.integers() | st.floats()
JSON = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text("1x", max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("x"), inner),
    max_leaves=12,
)
STROKES = st.lists(
    st.lists(st.tuples(NUMBERS, NUMBERS), max_size=4).map(lambda ps: list(zip(*ps, strict=True))),
    max_size=3,
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 2), st.binary(max_size=2)), max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dessins à 猫")


def read(path, data, placement="auto"):
    path.write_bytes(data)
    return read_drawings([path], placement)


def assert_sound(*arguments):
    with suppress(UserError):
        drawings = read(*arguments)
        for drawing in drawings:
            assert -1e-3 <= drawing.segments.min() <= drawing.segments.max() <= 1.001
        assert (render(drawings, 16, 2).min(axis=(1, 2)) < 255).all()


def edited(data, edits):
    for share, length, new in edits:
        place = int(share * len(data))
        data = data[:place] + new + data[place + length :]
    return data


@settings(max_examples=200)
@given(STROKES | JSON, st.sampled_from(["fit", "keep"]))
@example([[[0, 5e-324], [0, 0]]], "fit")
@example([[[1, 1 + 2e-16], [0, 0]]], "fit")
def test_any_strokes(folder, drawing, placement):
    assert_sound(folder / "a.ndjson", json.dumps({"drawing": drawing}).encode(), placement)


@settings(max_examples=100)
@given(EDITS, st.sampled_from(["a.ndjson", "a.zip"]))
def test_damaged_records_and_zips(folder, edits, name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.ndjson"), RECORD, zipfile.ZIP_DEFLATED)
    assert_sound(folder / name, edited(packed.getvalue() if "zip" in name else RECORD * 2, edits))


@given(EDITS, st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]))
def test_damaged_images(folder, edits, kind):
    file = io.BytesIO()
    Image.fromarray(canvas(size=(64, 64), width=1)).save(file, kind)
    assert_sound(folder / "a.png", edited(file.getvalue(), edits))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_records_as_other_systems_save_them(folder, encoding, newline):
    text = (RECORD * 2).decode().replace("\n", newline * 2)
    assert [d.name for d in read(folder / "a.ndjson", text.encode(encoding))] == ["a-1", "a-3"]


def test_endless_strokes_and_countless_lines_are_refused(folder):
    zigzag = [0, 255] * limits.STROKE_LENGTH_IN_FRAMES
    with pytest.raises(UserError, match="frame widths of stroke is over the limit"):
        read(folder / "a.ndjson", json.dumps({"drawing": [[zigzag, zigzag]]}).encode())
    with pytest.raises(UserError, match="more sketches than the limit"):
        read(folder / "a.ndjson", b"1\n" * 10**6)
