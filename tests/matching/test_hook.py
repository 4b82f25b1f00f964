"""Another package's matcher."""

import pytest

import sketch_plugin
from sketch_plugin import hookimpl
from sketch_plugin.demo import BUNDLED_MODEL, BUNDLED_SKETCHES
from sketch_plugin.matching.builtin import DoodleMatcher

from .thumbnails import Thumbnails


class Plugin:
    @hookimpl
    def sketchgan_matchers(self):
        return {"thumbnails": Thumbnails}


def test_it_tunes_a_model_and_gets_drafts(tmp_path, monkeypatch):
    monkeypatch.setattr(DoodleMatcher, "__init__", lambda *_: pytest.fail("the built-in one ran"))
    final = sketch_plugin.train(
        outdir=tmp_path,
        resume=BUNDLED_MODEL,
        sketch_data=BUNDLED_SKETCHES / "boots",
        sketch_matcher="thumbnails",
        sketch_bank=1024,
        sketch_steps=60,
        plugins=[Plugin()],
    )
    report = sketch_plugin.read_report(final)
    assert (report["matcher"]["name"], report["matcher"]["settings"]) == ("thumbnails", None)
    assert "descriptions from the" in report["matcher"]["drafts"]
    assert all(sketch["likeness"] > sketch["source_likeness"] for sketch in report["sketches"])
