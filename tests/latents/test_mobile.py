"""Every tool takes a MobileStyleGAN."""

import shutil

import pytest

from sketch_plugin import latents
from sketch_plugin.latents.inputs import host_z
from sketch_plugin.models import load_generator
from sketch_plugin.pictures import to_pixels
from tests.tiny import write_mobile

from .helpers import apart, read, sketchgan, write_tuned


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_mobile(tmp_path_factory.mktemp("mobile") / "source.pkl")


@pytest.fixture(scope="module")
def tuned(source):
    return write_tuned(source, source.with_name("network-final.pkl"))


def test_generate_draws_the_plain_networks_picture(source, tmp_path):
    (path,) = latents.generate(source, tmp_path, [5], trunc=0.7)
    wanted = load_generator(source)(host_z([5], 8), None, 0.7, noise_mode="const")
    assert apart(read(path), to_pixels(wanted)[0]) <= 1


def test_interpolate_and_edit(tuned, tmp_path):
    common = ["--network", tuned, "--outdir", tmp_path, "--seeds", "0,1"]
    sketchgan("interpolate", *common, "--frames", 2, "--format", "gif")
    sketchgan("edit", *common, "--components", "0", "--layers", "0-7")
    sketchgan("edit", *common, "--apply", "0:3:4-5")
    assert (tmp_path / "interpolation.gif").exists() and (tmp_path / "directions.png").exists()
    assert apart(*(read(tmp_path / f"seed0000-{when}.png") for when in ("before", "after"))) > 1


def test_project_finds_a_picture_of_the_models_own(source, tuned, tmp_path):
    (picture,) = latents.generate(source, tmp_path, [5])
    photo = shutil.move(picture, tmp_path / "photo.png")
    brief, longer = (latents.project(tuned, tmp_path / "out", photo, num_steps=n) for n in (2, 60))
    assert longer.w_error[0] < brief.w_error[0] / 2


@pytest.mark.parametrize("space", ["w", "weights"])
def test_a_saved_blend_starts_at_the_first_model(space, source, tuned, tmp_path):
    blended = latents.save_blend([source, tuned], tmp_path, 0, space=space)
    pictures = [read(latents.generate(model, tmp_path, [1])[0]) for model in (source, blended)]
    assert apart(*pictures) <= 1
