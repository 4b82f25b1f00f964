"""The run directory, continuing a run, refusals and hooks."""

import json
import signal
import sys
import weakref
from unittest.mock import Mock

import click
import pytest
import torch
from filelock import FileLock
from PIL import Image

import sketch_plugin
from sketch_plugin import UserError, hookimpl
from sketch_plugin.plugins import load_plugins
from sketch_plugin.training import runner
from sketch_plugin.training.api import train_with
from sketch_plugin.training.memory import with_affordable_batch
from sketch_plugin.training.paper import paper_method
from sketch_plugin.training.run import Method
from tests import tiny
from torch_utils_ext.pickles import Snapshot


def test_what_a_run_leaves(tune):
    run = tune().parent
    assert run.name == "00000-boxes-sketch-paper-freezesynthesis"
    assert {path.name for path in run.iterdir()} - {".lock"} == {
        *("training_options.json", "log.txt", "stats.jsonl", "training-state.pt", "source.pkl"),
        *("reals.png", "fakes_init.png", "fakes000000.png", "sketches000000.png", "sketches"),
        *("network-snapshot-000000.pkl", "network-final.pkl", "strokes.npz", "before-after.png"),
    }
    assert Image.open(run / "sketches" / "000002-box2.png").size == (16, 16)
    options = json.loads((run / "training_options.json").read_text())
    paper = {"gamma": 10, "batch": 4, "sketch_image_reg": 0.7, "ema_kimg": 0, "metrics": []}
    assert paper.items() <= options.items()
    assert tiny.statistics(run)[-1]["Progress/kimg"]["mean"] == pytest.approx(0.012)
    assert f"Look at {run / 'before-after.png'}" in (run / "log.txt").read_text()
    assert f"--network {run / 'network-final.pkl'}" in (run / "log.txt").read_text()
    assert tune().parent.name.startswith("00001-")


@pytest.mark.parametrize("reader", ["terminal", "studio", "log"])
def test_progress_stays_out_of_logs_alone(reader, tune, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: reader == "terminal")
    monkeypatch.setenv("SKETCHGAN_PROGRESS", "1" if reader == "studio" else "")
    tune()
    printed = capsys.readouterr().err
    assert ("Training:" in printed) == ("step/s" in printed) == (reader != "log")


def test_snapshots_never_overwrite_one_another(tune, monkeypatch):
    monkeypatch.setattr(runner, "_TICK_IMAGES", 8)
    snapshots = list(tune(sketch_steps=6, snap=1).parent.glob("network-snapshot-*.pkl"))
    assert len({tuple(tiny.weights(path)["mapping.fc0.bias"].tolist()) for path in snapshots}) == 3


def test_the_seed_decides_the_result_and_the_callers_random_state_is_kept(tune):
    state = torch.get_rng_state()
    first, again, other = (tiny.weights(tune(seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), state)
    assert tiny.changed(first, other)
    if not torch.cuda.is_available():  # cuDNN's sums do not repeat exactly
        assert not tiny.changed(first, again)


class InterruptAt:
    def __init__(self, step):
        self.left = step

    @hookimpl
    def sketchgan_loss_terms(self):
        def term(generator, fakes):
            self.left -= 1
            if not self.left:
                signal.raise_signal(signal.SIGINT)
            return torch.zeros([], device=fakes.device)

        return {"nothing": term}


@pytest.mark.skipif(torch.cuda.is_available(), reason="bit-equal runs need the CPU")
@pytest.mark.parametrize("on_photos", [False, True])
def test_an_interrupted_run_continues_to_the_same_bits(on_photos, tune, tmp_path, photo_folder):
    options = {"sketch_steps": 19, "aug": "ada", "target": 0, "data": photo_folder}
    if on_photos:
        options.update(sketch_data=None, sketch_method=None, batch=4)
    unbroken = tune(**options)
    with pytest.raises(KeyboardInterrupt):
        tune(**options, plugins=[InterruptAt(6)])
    (run,) = (tmp_path / "runs").glob("00001-*")
    assert not (run / "network-final.pkl").exists()
    assert f"--resume {run}" in (run / "log.txt").read_text()
    continued = sketch_plugin.train(resume=run)
    for key in ("G_ema", "D"):
        assert not tiny.changed(tiny.weights(unbroken, key), tiny.weights(continued, key))


def test_a_finished_run_goes_on_only_if_lengthened_and_unchanged(tune):
    run = tune().parent
    first = tiny.weights(run / "network-final.pkl")
    with pytest.raises(UserError, match="already run 3 steps"):
        tune(resume=run)
    with pytest.raises(UserError, match=r"--gamma was 10\.0"):
        tune(resume=run, sketch_steps=5, gamma=1)
    with FileLock(run / ".lock"), pytest.raises(UserError, match="another process"):
        tune(resume=run, sketch_steps=5)
    assert tiny.changed(first, tiny.weights(tune(resume=run, sketch_steps=5)))
    assert not tiny.changed(first, tiny.weights(run / "network-snapshot-000000.pkl"))
    (run / "training-state.pt").write_bytes(b"PK")
    with pytest.raises(UserError, match="damaged"):
        tune(resume=run, sketch_steps=9)


def test_a_run_is_not_continued_as_something_else(tune, tmp_path):
    class Extra:
        @hookimpl
        def sketchgan_options(self):
            return [click.Option(["--shade"], default=1)]

    run = tune(plugins=[Extra()], aug="ada", freeze_synthesis=1).parent
    more = {"resume": run, "sketch_steps": 4}
    with pytest.raises(UserError, match="plugin that provides --shade"):
        sketch_plugin.train(**more)
    with pytest.raises(UserError, match="started by `sketchgan train`"):
        train_with(more, {"command": "python train.py"}, load_plugins([Extra()]))
    with pytest.raises(UserError, match="--outdir"):
        sketch_plugin.train(**more, plugins=[Extra()], outdir=tmp_path)
    next((run / "sketches").iterdir()).unlink()
    with pytest.raises(UserError, match="holds 2 of the run's 3"):
        sketch_plugin.train(**more, plugins=[Extra()])


def test_runs_inside_the_sketch_folder_are_not_read_as_sketches(tune, tmp_path):
    folder = tiny.write_sketches(tmp_path / "mine", 2)
    for _ in range(2):
        final = tune(sketch_data=folder, outdir=folder / "runs", sketch_steps=1)
    assert len(list(final.with_name("sketches").iterdir())) == 2


def test_photos_alone_with_the_synthesis_frozen(tune, tiny_model, photo_folder):
    final = tune(sketch_data=None, sketch_method=None, data=photo_folder, freeze_synthesis=True)
    source = tiny.weights(tiny_model)
    assert tiny.changed(source, tiny.weights(final)) == {n for n in source if "mapping." in n}
    assert final.with_name("before-after.png").is_file()
    assert Snapshot.read(final).contents["training_set_kwargs"]["path"] == str(photo_folder)


def test_pretraining_learns_from_photos_of_any_size(tmp_path):
    photos = tiny.write_photos(tmp_path / "large", size=40)
    shape = {"size": 8, "channel_max": 16, "latent_size": 8, "mapping_layers": 2}
    final = sketch_plugin.pretrain(data=photos, outdir=tmp_path, sketch_steps=150, **shape)
    samples = Snapshot.read(final).generator()(torch.randn(32, 8), None)
    assert samples[..., :4].mean() > samples[..., 4:].mean() + 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sketch_steps": 0}, "--sketch-steps: 0 is not in the range"),
        ({"gamma": float("nan")}, "--gamma: nan"),
        ({"kimg": 1}, "--kimg and --sketch-steps"),
        ({"p": 0.5}, "--p needs --aug=fixed"),
        ({"aug": "fixed"}, "needs --p"),
        ({"aug": "noaug", "augpipe": "bg"}, "--augpipe"),
        ({"resume": None}, "--resume must name"),
        ({"outdir": None}, "--outdir"),
        ({"sketch_method": "magic"}, "no 'magic'"),
        ({"sketch_extractor": "magic"}, "magic"),
        ({"sketch_method": "fast", "sketch_matcher": "magic"}, "no 'magic'; choose from dinov2"),
        ({"metrics": "fid50k_full"}, "--metrics"),
        ({"data": "nowhere"}, "nowhere: no such"),
        ({"sketch_data": "nowhere"}, "nowhere"),
        ({"cond": True}, "--cond"),
        ({"batch": 2.7}, "--batch"),
        ({"sketch_data": ["a", "b"]}, "No such file"),
        ({"augpipe": "bgcf"}, "32 px or more"),
        ({"sketch_w_shift": True, "sketch_weight_reg": 1}, "--sketch-w-shift"),
        ({"colour": "red"}, "--colour is not an option"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, message, tune, tmp_path):
    with pytest.raises(UserError, match=message):
        tune(**options)
    assert not (tmp_path / "runs").exists()


def test_the_batch_halves_until_a_step_fits(method):
    tried = weakref.WeakSet()

    def build(run):
        assert not tried  # Its networks would take the room that this one is to find.
        tried.add(paper := paper_method(run))
        if run.config.batch > 2:
            paper.step = Mock(side_effect=torch.OutOfMemoryError)
        return paper

    run = with_affordable_batch(method(batch=16).run, build)
    assert run.config.batch == 2
    assert not run.statistics.collect() and not tried


def test_a_dry_run_prints_the_options_and_writes_nothing(tune, tmp_path, capsys):
    assert tune(dry_run=True, sketch_steps=None) is None
    assert '"total_steps": 30000' in capsys.readouterr().out
    assert not (tmp_path / "runs").exists()


def test_a_loss_that_is_not_finite_is_no_success(tune, tmp_path):
    class Poison:
        @hookimpl
        def sketchgan_loss_terms(self):
            return {"poison": lambda generator, fakes: fakes.mean() * torch.nan}

    with pytest.raises(UserError, match="not finite"):
        tune(plugins=[Poison()])
    assert not list(tmp_path.glob("runs/*/network-*.pkl"))


def test_a_plugin_adds_an_option_a_method_a_metric_and_hears_of_events(tune, tiny_model):
    events = []

    class Shift(Method):
        def __init__(self, run):
            self.generator, self.amount = run.new_generator(), run.config.extra["shift"]

        def step(self, index):
            self.generator.mapping.fc1.bias += self.amount

        def state_dict(self):
            return self.generator.state_dict()

        def load_state_dict(self, state):
            self.generator.load_state_dict(state)

    class Plugin:
        @hookimpl
        def sketchgan_options(self):
            return [click.Option(["--shift"], type=float, default=1.0)]

        @hookimpl
        def sketchgan_methods(self):
            return {"shift": Shift}

        @hookimpl
        def sketchgan_metric(self, name):
            return lambda generator, path: {name: generator.z_dim}

        @hookimpl
        def sketchgan_snapshot_saved(self, step):
            events.append(step)

        @hookimpl
        def sketchgan_run_finished(self, path):
            events.append(path)

    name = "mapping.fc1.bias"
    for shift, total in ((None, 3), ("2", 6)):
        final = tune(plugins=[Plugin()], sketch_method="shift", shift=shift, metrics="width")
        torch.testing.assert_close(
            tiny.weights(final)[name], tiny.weights(tiny_model)[name] + total
        )
    assert events[-2:] == [3, final]
    assert "width 8" in (final.parent / "log.txt").read_text()
