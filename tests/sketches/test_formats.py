"""However a drawing on a square canvas was made or saved, the same strokes come back in place."""

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from sketch_plugin import limits
from sketch_plugin.errors import UserError
from sketch_plugin.sketches import read_drawings

from .pictures import CAT, agreement, canvas, draw, read_back

pillow_heif.register_heif_opener()
colours = st.tuples(*[st.integers(0, 255)] * 3)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("a.png", "P", {}),
        ("a.png", "LA", {}),
        ("a.PNG", "1", {}),
        ("a.JPG", "RGB", {"quality": 20}),
        ("a.jpeg", "CMYK", {}),
        ("a.jpg", "RGBA", {"format": "PNG"}),
        ("a.webp", "RGB", {"quality": 40}),
        ("a.gif", "L", {}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "CMYK", {}),
        ("a.tif", "LAB", {}),
        ("a.tiff", "1", {"compression": "group4"}),
        ("a.tiff", "F", {}),
        ("a.HEIC", "RGB", {}),
        ("a.avif", "RGB", {"speed": 10}),
        ("no-extension", "L", {"format": "PNG"}),
    ],
)
def test_formats_and_modes(tmp_path, name, mode, options):
    image = Image.fromarray(canvas()).convert(mode)
    assert agreement(read_back(tmp_path, image, name, **options)) > 0.98


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path, name):
    pencil = canvas(pen=(120,) * 3)[..., 0].astype(np.uint16) * 257
    assert agreement(read_back(tmp_path, pencil, name)) > 0.98


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.heic"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = np.rot90(canvas(size=(500, 400)))
    drawing = read_back(tmp_path, sideways, name, exif=exif.tobytes())
    assert agreement(drawing, fitted=True) > 0.98


@pytest.mark.parametrize("pen", [(0, 0, 0), (255, 255, 255), (255, 230, 0), (190, 190, 190)])
@pytest.mark.parametrize("opacity", [255, 70])
def test_strokes_on_transparency(tmp_path, pen, opacity):
    alpha = canvas(pen=(opacity,) * 3, paper=(0, 0, 0))[..., :1]
    rgba = np.dstack([np.full((400, 400, 3), pen, np.uint8), alpha])
    assert agreement(read_back(tmp_path, rgba)) > 0.98


def test_white_fill_on_transparency_is_not_ink(tmp_path):
    rgba = np.zeros((400, 400, 4), np.uint8)
    cv2.fillPoly(rgba, [(CAT[0] * 400).astype(np.int32)], (255,) * 4)
    assert agreement(read_back(tmp_path, draw(rgba, CAT, (0, 0, 0, 255), 4))) > 0.98


@pytest.mark.parametrize("invert", [False, True])
def test_transparent_margin_round_a_painted_canvas(tmp_path, invert):
    rgba = Image.fromarray(~canvas() if invert else canvas()).convert("RGBA")
    framed = ImageOps.expand(ImageOps.crop(rgba, 20), 20, (0, 0, 0, 0))
    assert agreement(read_back(tmp_path, framed)) > 0.98


def test_palette_transparency(tmp_path):
    image = Image.fromarray((canvas()[..., 0] < 128).astype(np.uint8))
    image.putpalette([0, 0, 0, 0, 0, 0])
    assert agreement(read_back(tmp_path, image, transparency=0)) > 0.98


@given(pen=colours, paper=colours, width=st.integers(1, 14), side=st.integers(300, 600))
def test_any_visible_pen_on_any_canvas(tmp_path_factory, pen, paper, width, side):
    if np.abs(np.subtract(pen, paper)).max() < 30:
        pen = tuple(channel ^ 128 for channel in paper)
    image = canvas(pen=pen, paper=paper, width=width, size=(side, side))
    assert agreement(read_back(tmp_path_factory.mktemp("pen"), image)) > 0.93


@pytest.mark.parametrize("side", [100, 3000])
def test_hairlines_on_small_and_large_canvases(tmp_path, side):
    assert agreement(read_back(tmp_path, canvas(width=1, size=(side, side)), "a.bmp")) > 0.97


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.gif", "a.tif", "a.heic"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_file_is_named(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(canvas(size=(128, 128))).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=f"{name}: is damaged"):
        read_drawings([tmp_path])


def test_too_many_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 1000)
    with pytest.raises(UserError, match="160,000 px is over the limit of 1,000"):
        read_back(tmp_path, canvas())
