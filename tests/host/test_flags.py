"""Our flags in train.py: on the imitation, and on the real host where there is one."""

import json

import pytest
import torch

from sketch_plugin.hooks.host.install import install
from tests import tiny

from .processes import IMITATION, copy_checkout, python, sketchgan


@pytest.fixture(scope="module", params=["imitation", "real"])
def checkout(request, tmp_path_factory):
    source = IMITATION if request.param == "imitation" else request.getfixturevalue("host_checkout")
    copy = copy_checkout(source, tmp_path_factory.mktemp("flags") / "checkout")
    install(copy)
    return copy


@pytest.fixture
def train(checkout, tiny_model, tmp_path):
    def run(*arguments, resume=tiny_model, **options):
        arguments = ("--outdir", tmp_path / "runs", "--resume", resume, *arguments)
        return python("train.py", *arguments, cwd=checkout, **options)

    return run


def only_run(tmp_path):
    (run,) = (tmp_path / "runs").iterdir()
    return run


def test_the_hosts_r1_trains_as_ours_does(train, tiny_model, sketch_folder, tmp_path):
    options = ["--sketch-data", sketch_folder, "--sketch-method", "paper", "--sketch-steps", 2]
    options += ["--fp32=1", "--seed", 5, "--gamma", 3]
    train(*options, "--freeze-synthesis")
    sketchgan("train", "--outdir", tmp_path / "alone", "--resume", tiny_model, *options)
    inside, (alone,) = only_run(tmp_path), (tmp_path / "alone").iterdir()
    for key in ("G_ema", "D"):
        weights = [tiny.weights(run / "network-final.pkl", key) for run in (inside, alone)]
        # Biases that R1 does not reach take an empty Adam step with the host's loss alone.
        torch.testing.assert_close(*weights, atol=2e-3, rtol=0)
    for name in ("Loss/r1_penalty", "Loss/sketch/r1_penalty", "Loss/signs/real"):
        theirs, ours = (tiny.statistics(run)[0][name] for run in (inside, alone))
        assert (theirs["num"], theirs["mean"]) == (4, pytest.approx(ours["mean"], rel=1e-3))


def test_the_hosts_flags_apply_and_the_run_continues(train, sketch_folder, photo_folder, tmp_path):
    flags = "--aug fixed --p 0.4 --augpipe bgc --batch 3 --mirror 1 --freezed 1 --snap 2"
    flags += " --metrics none --cfg paper256 --sketch-method paper --sketch-steps 2"
    printed = train("--sketch-data", sketch_folder, "--data", photo_folder, *flags.split())
    assert "--cfg has no effect" in printed
    run = only_run(tmp_path)
    first = tiny.statistics(run)[0]
    assert first["Loss/scores/real"]["num"] == 3
    for name in ("Progress/augment", "Progress/sketch/augment"):
        assert first[name]["mean"] == pytest.approx(0.4)
    assert "continuing after step 2" in train("--sketch-steps", 3, resume=run)


def test_freeze_synthesis_alone_is_ordinary_training(train, tiny_model, photo_folder, tmp_path):
    train("--data", photo_folder, "--freeze-synthesis", "--sketch-steps", 2, "--metrics", "none")
    run, source = only_run(tmp_path), tiny.weights(tiny_model)
    moved = tiny.changed(source, tiny.weights(run / "network-final.pkl"))
    assert moved == {name for name in source if name.startswith("mapping.")}
    options = json.loads((run / "training_options.json").read_text())
    assert (options["aug"], options["sketch_path_length"]) == ("ada", 2)
    assert options["gamma"] < 1


def test_without_our_flags_the_host_decides(train, photo_folder):
    assert "Missing option '--data'" in train(status=2)
    assert "resume_pkl" in train("--data", photo_folder, "--freeze-synthesis=0", "-n")


def test_refusals_are_one_line(train, sketch_folder, tmp_path):
    large = tiny.write_photos(tmp_path / "large", size=32)
    for extra, cause in [
        (["--data", large], "dataset_tool.py"),
        (["--metrics=fid50k_full"], "--data"),
    ]:
        printed = train("--sketch-data", sketch_folder, *extra, status=1)
        assert "Traceback" not in printed
        assert cause in printed.splitlines()[-1]
    assert not (tmp_path / "runs").exists()


def test_the_hosts_metrics_score_the_snapshot(
    imitation_checkout, tiny_model, sketch_folder, photo_folder, tmp_path
):
    sketchgan(
        *("run", imitation_checkout / "train.py", "--outdir", tmp_path / "runs"),
        *("--resume", tiny_model, "--sketch-data", sketch_folder, "--data", photo_folder),
        *("--sketch-method", "paper", "--sketch-steps", 1, "--metrics", "fid50k_full"),
    )
    line = json.loads((only_run(tmp_path) / "metric-fid50k_full.jsonl").read_text())
    assert line["snapshot_pkl"] == "network-snapshot-000000.pkl"
