"""Runs that an earlier release began.

released-fast-run.zip is the directory of a fast run that commit 0b30c5e began on `tiny.write_model`
and two of `tiny.write_sketches`, stopped by Ctrl-C after 4 of 12 steps.
Its paths are made relative, and its log and previews are left out.
"""

import shutil
from pathlib import Path

import sketch_plugin
from sketch_plugin.training.directory import RunDirectory
from tests import tiny


def test_an_interrupted_fast_run_continues(tmp_path, any_drafts):
    run = RunDirectory(tmp_path / "run")
    shutil.unpack_archive(Path(__file__).with_name("released-fast-run.zip"), run.path)
    assert run.load_state().step == 4
    final = sketch_plugin.train(resume=run.path)
    assert "continuing after step 4" in run.log.read_text()
    assert run.load_state().step == 12
    source = tiny.weights(run.source)
    assert tiny.changed(source, tiny.weights(final)) == {n for n in source if "mapping." in n}
    sketches = sketch_plugin.read_report(final)["sketches"]
    assert [sketch["name"] for sketch in sketches] == ["box0", "box1"]
    assert not any(sketch["left_out"] for sketch in sketches)
