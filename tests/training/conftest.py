import pytest

import sketch_plugin
from sketch_plugin.training import launch


@pytest.fixture
def tune(tiny_model, sketch_folder, tmp_path, any_drafts):
    """Runs the paper's method for a few steps, and returns the final pickle."""
    usual = {
        "outdir": tmp_path / "runs",
        "resume": tiny_model,
        "sketch_data": sketch_folder,
        "sketch_method": "paper",
        "sketch_steps": 3,
    }
    return lambda **options: sketch_plugin.train(**{**usual, **options})


@pytest.fixture
def method(tune, monkeypatch):
    """Returns the method that those options lead to, before its first step."""

    def build(**options):
        with monkeypatch.context() as patch:
            patch.setattr(launch, "_train", lambda run, method, *_: method)
            return tune(**options)

    return build
