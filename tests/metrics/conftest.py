from unittest.mock import patch

import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

import sketch_plugin
from sketch_plugin.cli import main
from tests.metrics.stand_ins import fill_download_cache, small_networks


@pytest.fixture(scope="session")
def download_cache(tmp_path_factory):
    return fill_download_cache(tmp_path_factory.mktemp("dnnlib"), *small_networks())


@pytest.fixture(autouse=True)
def nvidias_files(download_cache, monkeypatch):
    monkeypatch.setenv("DNNLIB_CACHE_DIR", str(download_cache))


@pytest.fixture
def shapes(tmp_path):
    """Four boxes where `sketch_folder` has them, among twelve discs."""
    folder = tmp_path / "shapes"
    folder.mkdir()
    for index in range(16):
        image = Image.new("RGB", (128, 128), (10 * index, 0, 40))
        if index % 4 == 1:
            ImageDraw.Draw(image).rectangle((10, 18 + index, 60, 100), "white")
        else:
            ImageDraw.Draw(image).ellipse((70 - index, 30, 120, 70 + index), "white")
        image.save(folder / f"{index:02d}.png")
    return folder


@pytest.fixture(scope="session")
@patch("sketch_plugin.metrics.logbook.SAMPLES", 64)
def shifted(tiny_model, sketch_folder, tmp_path_factory):
    """The final pickle of a run."""
    return sketch_plugin.train(
        outdir=tmp_path_factory.mktemp("runs"),
        resume=tiny_model,
        sketch_data=sketch_folder,
        sketch_method="chamfer-shift",
        sketch_bank=512,
        metrics="sketch",
    )


@pytest.fixture
def sketchgan():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))
