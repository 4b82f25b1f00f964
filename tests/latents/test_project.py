import shutil

import numpy as np
import pytest
from PIL import Image

from sketch_plugin import UserError, latents
from sketch_plugin.demo import BUNDLED_MODEL
from tests.tiny import write_model

from .helpers import apart, read, refusal, sketchgan


def test_it_recovers_pictures_that_the_model_can_make(tmp_path):
    photos = latents.generate(BUNDLED_MODEL, tmp_path / "photos", [11, 12])
    start, end = (
        latents.project(BUNDLED_MODEL, tmp_path / "out", photos, num_steps=n) for n in (2, 200)
    )
    assert max(end.w_error) < 12
    assert (np.array(end.w_error) < end.z_error).all()
    assert (np.array(end.z_error) < np.array(start.z_error) / 2).all()
    error = np.sqrt(np.square(read(tmp_path / "out" / "proj01.png") - read(photos[1])).mean())
    assert end.w_error[1] == pytest.approx(error, abs=1e-3)


def test_the_saved_latents_give_the_saved_pictures(tiny_model, tuned_model, photo_folder, tmp_path):
    flags = ["--target", photo_folder / "0.png", "--num-steps=6", "--outdir", tmp_path]
    sketchgan("project", "--network", tuned_model, *flags)
    assert apart(read(tmp_path / "target.png"), read(photo_folder / "0.png")) == 0
    assert apart(read(tmp_path / "tuned.png"), read(tmp_path / "projz.png")) > 10
    z, w = ({f"projected_{kind}": tmp_path / f"projected_{kind}.npz"} for kind in "zw")
    for name, model, saved in [
        ("proj", tiny_model, w),
        ("projz", tiny_model, z),
        ("tuned", tuned_model, z),
    ]:
        again = latents.generate(model, tmp_path, **saved)
        assert apart(read(*again), read(tmp_path / f"{name}.png")) <= 1
    before, after = latents.edit(tuned_model, tmp_path, [latents.Edit(0, 3)], **z)
    assert apart(read(before), read(tmp_path / "tuned.png")) <= 1 < apart(read(before), read(after))


def test_the_class_is_given_or_found_and_then_kept(classes_model, photo_folder, tmp_path):
    given = latents.project(classes_model, tmp_path, photo_folder, num_steps=2, class_idx=1)
    assert np.load(given.projected_z)["c"].tolist() == [[0, 1, 0]] * 6
    found = latents.project(classes_model, tmp_path, photo_folder, num_steps=8)
    again = latents.generate(classes_model, tmp_path, projected_z=found.projected_z)
    assert apart(read(again[5]), read(tmp_path / "projz05.png")) <= 1


def test_a_grey_model_takes_a_zip_and_a_turned_phone_photo(photo_folder, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = Image.open(photo_folder / "0.png").resize((64, 64)).rotate(90)
    turned.save(tmp_path / "phone.JPG", exif=exif)
    targets = [tmp_path / "phone.JPG", shutil.make_archive(tmp_path / "set", "zip", photo_folder)]
    model = write_model(tmp_path / "grey.pkl", channels=1)
    assert len(latents.project(model, tmp_path, targets, num_steps=2).z_error) == 7
    assert abs(read(tmp_path / "target00.png") - read(tmp_path / "target01.png")).mean() < 12


def test_it_never_writes_over_or_among_its_photos(tiny_model, photo_folder, tmp_path):
    photo = shutil.copy(photo_folder / "0.png", tmp_path / "proj.png")
    for target in (photo, tmp_path):
        with pytest.raises(UserError, match="another --outdir"):
            latents.project(tiny_model, tmp_path, target)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        (photo_folder / "0.png").read_bytes()
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", __file__], "no readable photo"),
        (["--num-steps=1"], "--num-steps"),
        (["--seed=-1"], "--seed"),
        (["--features=none"], "vgg16"),
    ],
)
def test_bad_requests_are_refused(flags, message, tiny_model, photo_folder, tmp_path):
    common = ["--network", tiny_model, "--outdir", tmp_path, "--target", photo_folder]
    assert message in refusal("project", *common, *flags)
    assert not list(tmp_path.iterdir())
