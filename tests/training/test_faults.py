"""Kills, Ctrl-C, a full disk and too little memory. Forking spares each victim torch's import."""

import errno
import io
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch.utils._pytree import tree_leaves

import sketch_plugin
from sketch_plugin import UserError, hookimpl
from sketch_plugin.matching.bank import Bank
from sketch_plugin.training import runner
from sketch_plugin.training.directory import RunDirectory
from sketch_plugin.training.fast import method as fast
from sketch_plugin.training.fast import surrogate
from tests import tiny

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="bit-equal runs need the CPU")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and process groups")

# For each method. Raise it for a longer soak.
KILLS = int(os.environ.get("SKETCHGAN_TEST_KILLS", 2))
METHODS = {
    "paper": {"aug": "ada", "target": 0, "sketch_steps": 8},
    "fast": {"sketch_method": "fast", "sketch_bank": 256, "sketch_steps": 8},
    "refined": {"sketch_method": "fast", "sketch_bank": 256, "sketch_steps": 8, "aug": "ada"},
}


@pytest.fixture(autouse=True)
def eventful(monkeypatch):
    """Much of a short run is spent on saving."""
    monkeypatch.setattr(runner, "_TICK_IMAGES", 12)
    monkeypatch.setattr(runner, "_STATE_INTERVAL_S", 0)
    monkeypatch.setattr(fast, "FIT_STEPS", 5)
    monkeypatch.setattr(surrogate, "_STEPS", 20)


def contents(run):
    """Every file's bytes, but of those that hold times or paths only what must repeat."""
    files = {
        path.relative_to(run).as_posix(): path.read_bytes()
        for path in run.rglob("*")
        if path.is_file() and path.name not in (".lock", "log.txt", "training_options.json")
    }
    files["stats.jsonl"] = [line["Progress/kimg"]["mean"] for line in tiny.statistics(run)]
    for path in run.glob("*.pkl"):
        files[path.name] = raw([tiny.weights(path, key) for key in ("G_ema", "D")])
    return {**files, "training-state.pt": raw(RunDirectory(run).load_state().method)}


def raw(tensors):
    return [tensor.numpy().tobytes() for tensor in tree_leaves(tensors)]


def assert_same(run, unbroken):
    found, wanted = contents(run), contents(unbroken)
    assert found.keys() == wanted.keys()
    assert not [name for name in wanted if found[name] != wanted[name]]


def killed(work, after_s=None, at_write=None):
    """SIGKILL, after a time or in the middle of the given write."""

    def victim():
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
        writes = iter(range(10**6))
        os.fsync = lambda _: next(writes) == at_write and os.kill(os.getpid(), signal.SIGKILL)
        work()

    process = multiprocessing.get_context("fork").Process(target=victim)
    process.start()
    process.join(after_s or 120)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)


@pytest.fixture
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@on_linux
@pytest.mark.parametrize("name", METHODS)
def test_a_killed_run_continues_to_the_same_files(name, tune, tmp_path, one_thread):
    options, rng = {**METHODS[name], "snap": 1}, random.Random(name)
    tune(**{**options, "sketch_steps": 1})  # Builds the kernels and the bank.
    started = time.monotonic()
    unbroken = tune(**options).parent
    seconds = time.monotonic() - started
    for trial in range(KILLS):
        outdir = tmp_path / f"mes résultats 猫 {trial}"
        when = (
            {"after_s": rng.uniform(0, seconds)} if trial % 2 else {"at_write": rng.randrange(22)}
        )
        killed(lambda outdir=outdir: tune(**options, outdir=outdir), **when)
        for run in outdir.glob("0*"):
            for path in run.glob("*.pkl"):
                assert tiny.weights(path)
            for path in run.rglob("*.png"):
                Image.open(path).load()
            json.loads((run / "training_options.json").read_text())
            if (step := RunDirectory(run).load_state().step) < options["sketch_steps"]:
                sketch_plugin.train(resume=run)
            assert_same(run, unbroken)
            print(f"\nContinued {name} from step {step}")


def test_a_continued_refinement_does_not_fit_again(tune, monkeypatch):
    run = tune(**{**METHODS["refined"], "sketch_steps": 1}).parent
    monkeypatch.setattr(fast.Fast, "prepare", lambda *_: pytest.fail("fitted again"))
    sketch_plugin.train(resume=run, sketch_steps=2)
    assert RunDirectory(run).load_state().step == 2


def test_ctrl_c_during_the_bank_says_how_to_go_on(tune, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Bank, "samples", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tune(**METHODS["fast"])
    (run,) = (tmp_path / "runs").iterdir()
    assert "To go on: sketchgan train --resume" in capsys.readouterr().out
    assert RunDirectory(run).load_state().step == 0


@on_linux
def test_ctrl_c_at_a_terminal_saves_a_run_on_two_ranks(tiny_model, sketch_folder, tmp_path):
    (temporary := tmp_path / "temp é").mkdir()
    flags = f"--resume={tiny_model}", f"--sketch-data={sketch_folder}", f"--outdir={tmp_path}"
    with subprocess.Popen(
        [
            sys.executable,
            "-um",
            "sketch_plugin",
            "train",
            *flags,
            "--gpus=2",
            "--sketch-method=paper",
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "TMPDIR": str(temporary)},
        start_new_session=True,
    ) as process:
        assert any("tick 0" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        rest = process.stdout.read()
    (run,) = tmp_path.glob("0*")
    assert process.returncode and "Traceback" not in rest
    assert f"--resume {run} --gpus 2" in rest
    assert RunDirectory(run).load_state().step >= 1


@pytest.mark.parametrize("write", [1, 5, 8])
def test_a_full_disk_is_named_and_loses_nothing(write, tune, tmp_path, monkeypatch):
    unbroken, writes = tune().parent, iter(range(99))

    def full(_):
        if next(writes) >= write:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"full.*: No space left"):
        patch.setattr(os, "fsync", full)
        tune(outdir=tmp_path / "full")
    runs = list((tmp_path / "full").iterdir())
    assert len(runs) == (write > 2)
    for run in runs:
        assert_same(sketch_plugin.train(resume=run).parent, unbroken)


class AtThirdStep:
    def __init__(self, act):
        self.act, self.calls = act, 0

    @hookimpl
    def sketchgan_loss_terms(self):
        def term(generator, fakes):
            self.calls += 1
            if self.calls == 3:
                self.act(generator)
            return torch.zeros([])

        return {"nothing": term}


@pytest.mark.parametrize("take", [torch.empty, bytearray])
def test_running_out_of_memory_on_the_cpu(take, tune, capsys):
    with pytest.raises(UserError, match=r"machine is out of memory.*--batch under 4"):
        tune(plugins=[AtThirdStep(lambda _: take(1 << 55))])
    assert "--resume" in capsys.readouterr().out


def test_weights_that_are_not_finite_never_replace_a_good_state(tune, tmp_path):
    poison = AtThirdStep(lambda generator: generator.mapping.fc0.bias.data.fill_(torch.nan))
    with pytest.raises(UserError, match="not finite by step 3"):
        tune(plugins=[poison], batch=1, sketch_steps=9)
    (run,) = (tmp_path / "runs").iterdir()
    assert RunDirectory(run).load_state().step == 2


def test_one_flipped_bit_in_the_state_is_noticed(tune):
    state = Path(tune()).with_name("training-state.pt")
    data = bytearray(state.read_bytes())
    weight = RunDirectory(state.parent).load_state().method["generator"]["fc0.weight"]
    data[data.index(weight.numpy().tobytes())] ^= 1
    state.write_bytes(data)
    with pytest.raises(UserError, match="is damaged"):
        sketch_plugin.train(resume=state.parent, sketch_steps=5)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2]])
def test_damaged_strokes_are_named_and_the_advice_works(damage, tune):
    strokes = tune(**{**METHODS["fast"], "sketch_steps": 1}).with_name("strokes.npz")
    strokes.write_bytes(damage(strokes.read_bytes()))
    with pytest.raises(UserError, match=r"strokes\.npz: is damaged; delete it"):
        sketch_plugin.train(resume=strokes.parent, sketch_steps=2)
    strokes.unlink()
    report = sketch_plugin.read_report(sketch_plugin.train(resume=strokes.parent, sketch_steps=2))
    assert [sketch["name"] for sketch in report["sketches"]] == ["box0", "box1", "box2"]


def test_a_console_that_lacks_the_paths_letters(tune, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    final = tune(outdir=tmp_path / "猫", sketch_steps=1)
    assert "猫" in final.with_name("log.txt").read_text("utf-8")
