"""Broken set-ups: what `doctor` says of them, and how other commands refuse a broken plugin."""

import shutil
import sys
from importlib import metadata

import pytest

from sketch_plugin import doctor
from sketch_plugin.errors import UserError
from sketch_plugin.hooks.host.install import install
from sketch_plugin.hooks.host.needs import checkout_needs
from sketch_plugin.plugins import load_plugins
from tests.host.processes import IMITATION, copy_checkout, python, sketchgan

_HOOK = "from sketch_plugin import hookimpl\n@hookimpl\n"
BROKEN_PLUGINS = {
    "import lost_library": "lost_library",
    "def (": "SyntaxError",
    _HOOK + "def sketchgan_optoins(): pass": "sketchgan_optoins",
    _HOOK + "def sketchgan_tick(runn): pass": "runn",
    _HOOK + "def sketchgan_options(): 1 / 0": "ZeroDivisionError",
}


def add_plugin(site, source):
    (site / "mishap.py").write_text(source)
    about = site / "unlucky-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: unlucky\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[sketch_plugin]\nmine = mishap\n")


def said(findings, level):
    return "\n".join(finding.text for finding in findings if finding.level == level)


@pytest.fixture
def checkout(tmp_path):
    return copy_checkout(IMITATION, tmp_path / "checkout")


@pytest.mark.parametrize(("source", "cause"), BROKEN_PLUGINS.items())
def test_a_broken_plugin_is_named(source, cause, tmp_path, monkeypatch):
    add_plugin(tmp_path, source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mishap", None)  # So that it is forgotten afterwards.
    del sys.modules["mishap"]
    with pytest.raises(UserError, match=f"(?s)plugin mishap failed.*{cause}.*package, unlucky"):
        load_plugins()
    assert cause in said(doctor.plugins(), "FAULT")


def test_a_broken_plugin_stops_a_command_with_one_line(tmp_path):
    add_plugin(tmp_path, _HOOK + "def sketchgan_commands(): 1 / 0")
    (line,) = sketchgan("demo", status=1, PYTHONPATH=str(tmp_path)).splitlines()
    assert line.startswith("Error: the plugin mishap failed")


def test_a_broken_plugin_stops_train_py_with_one_line(checkout, tmp_path):
    add_plugin(tmp_path, "import lost_library")
    install(checkout)
    (line,) = python(checkout / "train.py", status=1, PYTHONPATH=str(tmp_path)).splitlines()
    assert line.startswith("Error: the plugin mishap failed")


def test_it_explains_a_broken_torch_plugin_and_cache_at_once(checkout, tmp_path):
    add_plugin(tmp_path, "import lost_library")
    (tmp_path / "torch.py").write_text("raise OSError('libtorch is missing')")
    broken = {"PYTHONPATH": str(tmp_path), "SKETCHGAN_CACHE_DIR": str(tmp_path / "torch.py" / "x")}
    printed = sketchgan("doctor", checkout, status=1, **broken)
    faults = [line for line in printed.splitlines() if line.startswith("  FAULT")]
    assert "torch" in faults[0] and "libtorch is missing" in faults[0]
    assert all(cause in "".join(faults) for cause in ("SKETCHGAN_CACHE_DIR", "mishap"))
    assert "sketchgan install" in printed
    assert "Traceback" not in printed


def test_no_compiler_is_only_a_note():
    printed = sketchgan("doctor", CXX="no-such-compiler")
    assert printed.count("Using plain PyTorch for fir on cpu") == 1
    assert "GCC or Clang" in printed
    assert printed.endswith("No faults.\n")


def test_a_broken_timm_is_only_a_note(monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda _: ["timm"])
    monkeypatch.setitem(sys.modules, "timm", None)
    assert "torchvision from another index" in said(doctor.versions(), "note")


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_it_lists_the_kernels_that_run():
    (finding,) = doctor.kernels()
    assert finding.level == "ok"
    assert finding.text.startswith("modulate, bias_act, fir")


@pytest.mark.parametrize(
    ("requirement", "cause"), [("click<1", "is not supported"), ("lost-library", "not installed")]
)
def test_a_wrong_or_missing_library_comes_with_its_remedy(requirement, cause, monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda _: [requirement, "absent; extra == 'dev'"])
    assert said(doctor.versions(), "FAULT").endswith(f'{cause}: pip install "{requirement}"')


def test_a_gpu_that_torch_cannot_see_is_pointed_out(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.version.cuda", None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert "built for the CPU only" in said(doctor.device(), "note")


def test_a_checkout_is_told_what_it_needs_and_is_not_run(checkout):
    assert "sketchgan install" in said(checkout_needs(checkout), "note")
    install(checkout)
    assert [finding.level for finding in checkout_needs(checkout)] == ["ok"]
    script = "import lost_codec.mp4\ntry:\n    import spare\nexcept ImportError:\n    1 / 0\n"
    (checkout / "video.py").write_text(script)
    (checkout / "training" / "loss.py").write_text("from lost_loss import term\nimport dnnlib")
    assert "video.py imports lost_codec, which" in said(checkout_needs(checkout), "note")
    assert "loss.py imports lost_loss, which" in said(checkout_needs(checkout), "FAULT")
    shutil.rmtree(checkout / "dnnlib")
    assert "no folder dnnlib" in said(checkout_needs(checkout), "FAULT")
    assert "there is no train.py" in said(checkout_needs(checkout / "training"), "FAULT")
