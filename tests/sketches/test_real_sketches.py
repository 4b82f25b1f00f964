import numpy as np
from PIL import Image

from sketch_plugin.sketches import read_drawings, render


def test_every_real_sketch_gives_a_line_drawing(real_data):
    drawings = read_drawings([real_data / "sketches", real_data / "quickdraw"])
    ink_shares = 1 - render(drawings, 128, 1).mean(axis=(1, 2)) / 255
    assert len(drawings) == 30 + 223
    assert 0.005 < ink_shares.min() < ink_shares.max() < 0.4


def test_digital_faces_are_traced_where_they_were_drawn(real_data):
    paths = sorted((real_data / "sketches").glob("deepface*/*.jpg"))
    assert len(paths) == 6
    for path, traced in zip(paths, render(read_drawings(paths), 512, 8), strict=True):
        drawn = np.asarray(Image.open(path).convert("L")) < 100
        assert (traced[drawn] < 128).mean() > 0.97, path.name


def test_shaded_drawings_that_fill_the_picture_are_not_cropped(real_data):
    images = render(read_drawings([real_data / "sketches" / "david-revoy"]), 96, 1)
    ink_by_ninth = (images < 128).reshape(2, 3, 32, 3, 32).mean(axis=(2, 4))
    assert ink_by_ninth.min() > 0.03
