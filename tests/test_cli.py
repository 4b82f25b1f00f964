import subprocess
import sys

import numpy as np
from click.testing import CliRunner
from PIL import Image

from sketch_plugin.cli import main
from sketch_plugin.demo import BUNDLED_MODEL
from tests import tiny
from tests.host.processes import IMITATION, copy_checkout, python


def sketchgan(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_help_lists_the_commands_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "sketch_plugin", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {"demo", "install", "pretrain", "run", "sketch", "train"} <= set(result.stdout.split())
    assert " torch\n" not in result.stderr


def test_the_collector_rests_while_torch_is_imported_and_no_longer(tmp_path):
    (tmp_path / "torch.py").write_text("import gc; print(gc.get_threshold()[0])")
    program = (
        "import gc; from sketch_plugin.quick_start import import_torch_quickly\n"
        "gc.set_threshold(123); import_torch_quickly(); import torch; print(gc.get_threshold()[0])"
    )
    assert python("-c", program, cwd=tmp_path).split() == ["0", "123"]


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    checkout = copy_checkout(IMITATION, tmp_path / "\u732b")
    printed = python("-m", "sketch_plugin", "install", checkout, PYTHONIOENCODING="cp1252")
    assert r"\u732b" in printed


def test_train_takes_freeze_synthesis_with_and_without_a_value(tiny_model, sketch_folder, tmp_path):
    common = ["--resume", tiny_model, "--sketch-data", sketch_folder, "--outdir", tmp_path, "-n"]
    for given, frozen in [("--freeze-synthesis", "true"), ("--freeze-synthesis=0", "false")]:
        assert f'"freeze_synthesis": {frozen}' in sketchgan("train", given, *common).output


def test_errors_are_one_line_and_a_failing_status(tiny_model, sketch_folder, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    for sketches, outdir, culprit in [
        (tmp_path / "empty", "runs", "empty"),
        (sketch_folder, "file", "file"),
    ]:
        result = sketchgan(
            "train",
            "--resume",
            tiny_model,
            "--sketch-data",
            sketches,
            "--outdir",
            tmp_path / outdir,
        )
        assert result.exit_code == 1
        assert result.output.startswith(f"Error: {tmp_path / culprit}")
        assert result.output.count("\n") == 1


def test_sketch_shows_what_training_gets(tiny_model, sketch_folder, tmp_path):
    assert (
        sketchgan("sketch", sketch_folder, "--size", 16, "--out", tmp_path / "each").exit_code == 0
    )
    common = ["--resume", tiny_model, "--sketch-data", sketch_folder, "--outdir", tmp_path / "runs"]
    assert sketchgan("train", *common, "--sketch-steps", 1, "--sketch-method=paper").exit_code == 0
    (trained_on,) = tmp_path.glob("runs/*/sketches/*box1.png")
    assert np.array_equal(Image.open(tmp_path / "each" / "box1.png"), Image.open(trained_on))
    sketchgan("sketch", sketch_folder, "--size", 32, "--out", tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").size == (64, 64)


def test_sketch_never_overwrites_its_input(tmp_path):
    folder = tiny.write_sketches(tmp_path / "mine", 1)
    drawing = folder / "box0.png"
    before = drawing.read_bytes()
    for source, out in [(folder, folder), (drawing, drawing), (drawing, folder)]:
        assert "is among the inputs" in sketchgan("sketch", source, "--out", out).output
    assert drawing.read_bytes() == before


def test_pretrain(photo_folder, tmp_path):
    shape = ["--size", 8, "--channel-max", 16, "--latent-size", 4, "--mapping-layers", 1]
    sketchgan("pretrain", "--data", photo_folder, "--outdir", tmp_path, "--sketch-steps", 1, *shape)
    (final,) = tmp_path.glob("*/network-final.pkl")
    assert tiny.weights(final)["mapping.fc0.weight"].shape == (4, 4)


def test_demo(tmp_path, any_drafts):
    result = sketchgan("demo", "--outdir", tmp_path, "--sketch-bank", 256)
    (picture,) = tmp_path.glob("*/before-after.png")
    assert str(picture) in result.output
    tuned = tiny.weights(picture.with_name("network-final.pkl"))
    assert "mapping.fc0.weight" in tiny.changed(tiny.weights(BUNDLED_MODEL), tuned)


def test_the_bundled_model_is_small_and_holds_only_our_source():
    assert BUNDLED_MODEL.stat().st_size < 10e6
    assert b"NVIDIA" not in BUNDLED_MODEL.read_bytes()
