import csv
import json

import pytest
import torch
from PIL import Image

from sketch_plugin import UserError
from sketch_plugin.metrics import retrieval
from sketch_plugin.metrics.reals import Reals
from sketch_plugin.metrics.retrieval import retrieve
from sketch_plugin.metrics.targets import SketchFiles
from tests import tiny

BOXES = ["01.png", "05.png", "09.png", "13.png"]


@pytest.fixture
def sketches(sketch_folder):
    return SketchFiles(sketch_folder, placement="keep")


@pytest.mark.parametrize("size", [32, 256])
def test_both_scores_prefer_the_sketched_shape(size, shapes, sketches, device):
    scores = Reals(shapes, (3, size, size), device).read({"": sketches.closeness(size, device)})[""]
    is_box = torch.arange(16) % 4 == 1
    match, chamfer = scores.T
    assert match[is_box].min() > 0.8 > match[~is_box].max()
    assert chamfer[is_box].max() < 3 < 30 < chamfer[~is_box].min()


@pytest.mark.parametrize("by", ["chamfer", "match", "matcher"])
def test_the_set_holds_the_nearest_photos_and_no_other_picture(
    by, shapes, sketch_folder, sketchgan
):
    out = shapes.with_name("set")
    inputs = ["--data", shapes, "--sketch-data", sketch_folder, "--sketch-placement", "keep"]
    result = sketchgan(
        "retrieve", *inputs, "--size", 128, "--count", 4, "--by", by, "--outdir", out
    )
    assert "4 of 16" in result.stdout
    rows = list(csv.DictReader((out / "ranking.csv").read_text().splitlines()))
    assert sorted(row["source"] for row in rows) == BOXES
    assert rows == sorted(rows, key=lambda row: float(row["score"]), reverse=by != "chamfer")
    assert {path.name for path in out.iterdir()} == {"ranking.csv", *(row["file"] for row in rows)}
    for row in rows:
        assert (
            Image.open(out / row["file"]).tobytes() == Image.open(shapes / row["source"]).tobytes()
        )
    assert out.with_name("set-preview.png").is_file()


def test_the_matcher_refuses_too_few_photos_to_learn_from(shapes, sketches):
    (shapes / "00.png").unlink()
    with pytest.raises(UserError, match="needs 16 or more"):
        retrieve(shapes, sketches, shapes.with_name("set"), by="matcher")


def test_a_model_sets_size_channels_and_labels(photo_folder, sketches, tmp_path):
    model = tiny.write_model(tmp_path / "model.pkl", c_dim=3, channels=1)
    found = retrieve(photo_folder, sketches, tmp_path / "set", count=3, model=model)
    labels = json.loads((tmp_path / "set" / "dataset.json").read_text())["labels"]
    assert [label.index(1) for _, label in labels] == [int(name[0]) % 3 for name in found.names]
    with Image.open(tmp_path / "set" / labels[0][0]) as image:
        assert (image.mode, image.size) == ("L", (16, 16))


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(shapes, sketches, monkeypatch):
    work = shapes.parent
    before = sorted(work.rglob("*"))
    for outdir, options, cause in [
        (work, {}, "is in use"),
        (shapes / "set", {}, "would be read as its own"),
        (work / "set", {"count": 17}, "has 16 photos"),
        (work / "set", {"by": "eye"}, "choose from"),
        (work / "set", {"model": "any.pkl"}, "give one"),
    ]:
        with pytest.raises(UserError, match=cause):
            retrieve(shapes, sketches, outdir, size=16, **options)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(retrieval.csv, "writer", full_disk)
    with pytest.raises(UserError, match="No space"):
        retrieve(shapes, sketches, work / "set", size=16)
    (shapes / "07.png").write_bytes(b"cut short")
    with pytest.raises(UserError, match=r"07\.png"):
        retrieve(shapes, sketches, work / "set", size=16)
    assert sorted(work.rglob("*")) == before
