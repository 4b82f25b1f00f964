"""Replayed steps against eager ones."""

import gc
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch

from sketch_plugin import hookimpl
from sketch_plugin.devices import best_device
from tests import tiny
from tests.cpu_graphs import imitate_graphs
from tests.extractors.helpers import NETWORKS, checkpoint
from torch_utils_ext.graphs import Recorder, Replayed


@pytest.fixture
def recordings(monkeypatch, caplog):
    """The names of what was recorded: by CUDA if there is a GPU, else by an imitation."""
    names, record = [], Replayed._record

    def noted(self, *given):
        names.append(self._work.__name__)
        return record(self, *given)

    monkeypatch.setattr(Replayed, "_record", noted)
    if not torch.cuda.is_available():
        imitate_graphs(monkeypatch)
    yield names
    assert ("Going on without" in "".join(r.message for r in caplog.get_records("call"))) == (
        "faulty" in names
    )


def test_replay_follows_its_inputs_and_the_seed_and_keeps_old_results(recordings):
    device = best_device()

    def work(x):
        return {"y": x * 2 + torch.rand_like(x)}

    def results(function):
        for step in range(12):
            torch.manual_seed(step)
            yield function(torch.full([3 + step % 2], float(step), device=device))

    torch.testing.assert_close([*results(Replayed(work, device))], [*results(work)], atol=0, rtol=0)


@pytest.mark.parametrize(
    "options",
    [{}, {"aug": "ada", "augpipe": "bgc", "freeze_synthesis": False, "sketch_path_length": 1}],
    ids=["default", "everything"],
)
def test_graphs_train_as_eager_steps_do(options, tune, recordings):
    # With steps this small the two runs cannot drift apart, so every loss must agree.
    usual = {"fp32": True, "nobench": True, "sketch_steps": 35, "sketch_lr": 1e-5, **options}
    eager = tune(sketch_graphs=False, **usual)
    assert not recordings
    replayed = tune(**usual)
    assert recordings.count("_flattened") == 2 + ("sketch_path_length" in options)
    wanted, found = (tiny.statistics(final.parent)[-1] for final in (eager, replayed))
    for name in (name for name in wanted if name.startswith("Loss/") and "signs" not in name):
        assert found[name] == pytest.approx(wanted[name], rel=0.01, abs=1e-3), name
    torch.testing.assert_close(
        tiny.weights(replayed, "D"), tiny.weights(eager, "D"), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_every_extractor_can_be_replayed(name, tune, tmp_path, recordings):
    torch.save(checkpoint(name), tmp_path / "extractor.pth")
    tune(sketch_extractor=str(tmp_path / "extractor.pth"), sketch_steps=5)
    assert "_flattened" in recordings


def test_the_fast_method_replays_its_fits(tune, tmp_path, recordings):
    model = tiny.write_model(tmp_path / "classes.pkl", c_dim=3)
    tune(resume=model, sketch_method="fast", sketch_bank=256, sketch_steps=9, sketch_class=1)
    assert {"step", "_step"} <= set(recordings)


def test_a_strangers_loss_term_runs_at_every_step(tune, recordings):
    calls = []

    class Counting:
        @hookimpl
        def sketchgan_loss_terms(self):
            return {"counted": lambda generator, fakes: calls.append(1) or fakes.mean()}

    tune(sketch_steps=6, batch=4, plugins=[Counting()])
    assert len(calls) == 6


def test_graphs_give_way_when_another_phase_has_no_room_beside_them(method, monkeypatch, caplog):
    if not torch.cuda.is_available():
        imitate_graphs(monkeypatch)
    paper = method(batch=4)
    graphs, penalise = paper._main._replayed.graphs, paper._r1._backward

    def cramped(*reals):
        if graphs:
            raise torch.OutOfMemoryError
        penalise(*reals)

    paper._r1._backward = cramped
    for index in range(4):
        paper.step(index)
    assert graphs
    paper.step(16)
    paper.step(17)
    assert not graphs and "no room" in caplog.text
    assert paper.run.statistics.collect()["Loss/r1_penalty"]["num"] == 2 * 4


@pytest.mark.parametrize("fault", ["waits", "counts in Python"])
def test_work_that_cannot_be_replayed_goes_on_eagerly(fault, recordings):
    device, calls = best_device(), []
    total = torch.zeros([], device=device)

    def faulty(x):
        calls.append(1)
        total.add_(x)
        return x * (x.item() if fault == "waits" else 2.0 ** len(calls))

    replayed = Replayed(faulty, device)
    results = [replayed(torch.tensor(float(x), device=device)).item() for x in range(1, 7)]
    assert total == 21
    assert results[-1] == 6 * (6 if fault == "waits" else 2.0 ** len(calls))


def test_no_garbage_is_collected_during_a_recording(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Mock())
    monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    monkeypatch.setattr(Recorder, "_stream", None)
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: nullcontext())
    _, collected = Recorder(torch.device("cuda")).recorded(gc.isenabled)
    assert not collected
    assert gc.isenabled()


def test_watching_for_changes_does_not_import_the_compiler():
    script = """
import sys, torch
from torch_utils_ext.graphs import _Changes
x = torch.zeros(1)
with _Changes() as changes, torch.autograd.profiler.record_function("as in the host's R1"):
    x.add_(1)
assert changes.before == [0] and "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
