import json
import os
import shutil

import pytest
from PIL import Image

from sketch_plugin.hooks.host.install import install
from tests import tiny
from tests.host.processes import IMITATION, copy_checkout, python, sketchgan

from .reference import ROOT


def test_the_notebook_runs(tmp_path, monkeypatch, any_drafts):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "examples" / "tour.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
        if "parameters" in cell["metadata"].get("tags", ()):
            names["OPTIONS"] = {"sketch_bank": 256, "sketch_steps": 5}
    assert tiny.changed(tiny.weights(names["tuned"]), tiny.weights(names["loose"]))
    assert Image.open(names["grid"]).size == (256, 256)


@pytest.fixture(scope="module")
def with_example(tmp_path_factory):
    """The environment of a Python in which pip has installed the example package."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "examples" / "sketchgan-symmetry", folder / "source")
    offline = ["--no-index", "--no-build-isolation"]
    python("-m", "pip", "install", *offline, "--target", folder / "site", source)
    paths = filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths)}


def test_the_package_gives_train_py_a_flag_a_loss_and_an_extractor(
    with_example, tiny_model, sketch_folder, tmp_path
):
    checkout = copy_checkout(IMITATION, tmp_path / "checkout")
    install(checkout)
    flags = "--sketch-method paper --sketch-steps 1 --sketch-extractor silhouette --symmetry 2"
    files = ["--resume", tiny_model, "--sketch-data", sketch_folder, "--outdir", tmp_path / "runs"]
    python(checkout / "train.py", *files, *flags.split(), **with_example)
    (run,) = (tmp_path / "runs").iterdir()
    assert tiny.statistics(run)[0]["Loss/G/symmetry"]["mean"] > 0
    options = json.loads((run / "training_options.json").read_text())
    assert (options["sketch_extractor"], options["extra"]) == ("silhouette", {"symmetry": 2})


def test_the_package_keeps_help_quick(with_example):
    printed = sketchgan("train", "--help", PYTHONPROFILEIMPORTTIME="1", **with_example)
    assert "--symmetry" in printed
    assert " torch\n" not in printed
