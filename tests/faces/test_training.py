import json
import shutil
import signal

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from sketch_plugin.faces import FaceModel, training
from sketch_plugin.faces.pairs import load_pairs, sketches_of
from sketch_plugin.faces.settings import Settings
from sketch_plugin.faces.windows import arrange
from tests.faces.cartoons import LANDMARKS, TINY, cartoon, face, write_faces


def train(data, out, *more, **keywords):
    return face("train", "--data", data, "--out", out, *TINY, *more, **keywords)


@pytest.fixture(scope="module")
def unbroken(face_photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "model"
    train(face_photos, out, "--steps", 10)
    return out


def cut_short(monkeypatch, at_batch, how):
    batches, real = iter(range(1, 1000)), training.random_batch

    def counted(*arguments):
        if next(batches) == at_batch:
            how()
        return real(*arguments)

    monkeypatch.setattr(training, "random_batch", counted)


def crash():
    raise SystemExit(137)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs the CPU's exact arithmetic")
@pytest.mark.parametrize(
    ("at_batch", "how"), [(1, lambda: signal.raise_signal(signal.SIGINT)), (6, crash)]
)
def test_a_continued_run_equals_an_unbroken_one(
    face_photos, unbroken, tmp_path, monkeypatch, at_batch, how
):
    out = tmp_path / "model"
    with monkeypatch.context() as patch:
        cut_short(patch, at_batch, how)
        if how is crash:
            patch.setattr(training, "_STATE_INTERVAL_S", -1)
        train(face_photos, out, "--steps", 10, fails=True)
    assert not out.exists()
    assert "begun with --seed 0" in train(face_photos, out, "--seed", 1, fails=True)
    assert "Continuing" in train(face_photos, out, "--steps", 10)
    torch.testing.assert_close(load_file(out), load_file(unbroken), atol=0, rtol=0)
    assert not (tmp_path / "model.run" / "face-state.pt").exists()


def test_minutes_are_shared_between_the_stages(face_photos, tmp_path):
    train(face_photos, tmp_path / "model", "--minutes", 0.02)
    lines = (tmp_path / "model.run" / "stats.jsonl").read_text().splitlines()
    last = {line["stage"]: line["seconds"] for line in map(json.loads, lines)}
    assert last[1] >= 0.24 and last[2] >= 0.96
    assert (tmp_path / "model.run" / "windows.png").exists()


def test_a_model_is_replaced_only_on_request(face_photos, unbroken):
    before = unbroken.read_bytes()
    assert "--overwrite" in train(face_photos, unbroken, fails=True)
    assert unbroken.read_bytes() == before


def test_a_face_pickle_needs_no_data(tiny_model, tmp_path):
    options = ("--network", tiny_model, "--samples", 40, "--steps", 2, *TINY)
    face("train", *options, "--out", tmp_path / "model")
    assert FaceModel.load(tmp_path / "model").bank.names[0].startswith("sample")


@pytest.fixture
def paired(face_photos, tmp_path):
    shutil.copytree(face_photos, tmp_path / "set" / "photos")
    write_faces(tmp_path / "set" / "sketches", as_sketch=True)
    return tmp_path / "set"


def test_pairs_in_a_zip_keep_their_own_sketches(paired, tmp_path):
    (paired / "sketches" / "open-01.png").unlink()
    cartoon(True, as_sketch=True, shift=(0.1, 0)).save(paired / "sketches" / "open-01.jpg")
    pairs = load_pairs(Settings(data=shutil.make_archive(tmp_path / "set", "zip", paired), size=64))
    ink = (1 - sketches_of(pairs.strokes)).sum((1, 2))
    centres = (ink * (torch.arange(64) + 0.5)).sum(1) / ink.sum(1) / 64
    assert len(pairs) == 24 and pairs.names[0] == "photos/open-01.png"
    assert centres.tolist() == pytest.approx([0.6] + [0.5] * 23, abs=0.02)


FAULTS = {
    "19 faces; training needs 20": lambda at: [f.unlink() for f in at.glob("*/shut-0*")],
    "is 64x64 px where most are 128x128": lambda at: cartoon(1, size=64).save(at / _PHOTO),
    "open-01.png: is no readable picture": lambda at: (at / _PHOTO).write_text("<html>"),
    "is no readable": lambda at: (at / _PHOTO).write_bytes((at / _PHOTO).read_bytes()[:-200]),
    "open-01.png: has no photo": lambda at: (at / _PHOTO).unlink(),
    "open-01.png: has no sketch": lambda at: (at / _SKETCH).unlink(),
    "has the same name as": lambda at: cartoon(1).save(at / "photos/open-01.jpg"),
    "open-01.png: is blank": lambda at: Image.new("L", (128, 128), 255).save(at / _SKETCH),
    "is in neither": lambda at: cartoon(1).save(at / "stray.png"),
}
_PHOTO, _SKETCH = "photos/open-01.png", "sketches/open-01.png"


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_set_is_refused_before_training(paired, tmp_path, message):
    FAULTS[message](paired)
    printed = train(paired, tmp_path / "model", fails=True)
    assert message in printed
    assert not (tmp_path / "model.run").exists()


def test_windows_are_fitted_to_the_faces(face_photos):
    layout, landmarks = arrange(load_pairs(Settings(data=str(face_photos), size=128)), None)
    assert np.abs(np.subtract(landmarks, LANDMARKS)).max() < 0.03
    for name, (x, y) in zip(["left-eye", "right-eye", "mouth"], LANDMARKS, strict=True):
        left, top, side = layout.shares[name]
        assert max(abs(left + side / 2 - x), abs(top + side / 2 - y)) < side / 4


def test_printed_windows_can_be_edited_and_given_back(face_photos, tmp_path):
    options = ("windows", "--data", face_photos, "--size", 64, "--out", tmp_path / "check.png")
    edited = json.loads(face(*options)) | {"mouth": [0.25, 0.5, 0.5]}
    (tmp_path / "windows.json").write_text(json.dumps(edited), "utf-8-sig")
    assert json.loads(face(*options, "--windows", tmp_path / "windows.json")) == edited
    (tmp_path / "windows.json").write_text('{"mouth": [169, 301, 192]}')
    assert "from 0 to 1" in face(*options, "--windows", tmp_path / "windows.json", fails=True)


def test_pictures_without_faces_are_refused(tmp_path):
    for index, noise in enumerate(np.random.default_rng(0).integers(0, 256, (20, 6, 6), np.uint8)):
        Image.fromarray(noise).resize((64, 64)).save(tmp_path / f"{index}.png")
    printed = face("train", "--data", tmp_path, "--out", tmp_path / "model", fails=True)
    assert "do not agree on where the eyes" in printed
