"""What people install: a wheel, built from the source distribution and used away from here."""

import shutil
import zipfile
from pathlib import Path

import pytest

from tests.host.processes import python

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {
    "sketch_plugin": "sketch_plugin",
    "hooks": "sketch_plugin/hooks",
    "torch_utils_ext": "torch_utils_ext",
    "cuda": "torch_utils_ext/csrc",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since building litters."""
    copy, litter = tmp_path_factory.mktemp("source"), shutil.ignore_patterns("__pycache__", ".*")
    for folder in (*INSTALLED_AS, "tests", "benchmarks", "examples"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=litter)
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, copy / name)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    python("-m", "build", "--no-isolation", source)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as archive:
        yield archive


def test_it_holds_the_packages_whole_and_nothing_else(source, wheel):
    wanted = {
        f"{place}/{path.relative_to(source / folder).as_posix()}"
        for folder, place in INSTALLED_AS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert {"torch_utils_ext/csrc/fir.cu", "sketch_plugin/studio/static/index.html"} < wanted
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == wanted, "setup.cfg must list every package and every kind of data file"


def test_it_stays_under_60_mb(wheel):
    assert Path(wheel.filename).stat().st_size < 60e6


def test_the_demo_runs_from_it_even_where_torchvision_is_broken(wheel, tmp_path):
    site = tmp_path / "site päckages"
    wheel.extractall(site)
    (site / "torchvision.py").write_text("raise RuntimeError('built for another torch')")
    (site / "probe.py").write_text(
        "import importlib, pkgutil, torch, sketch_plugin\n"
        "from torch_utils_ext.kernels.source import Variant, __file__ as loader\n"
        "assert 'päckages' in sketch_plugin.__file__ and 'päckages' in loader\n"
        "assert Variant('fir', torch.float32, 1).sources.keys() > {'fir.cu', 'gpu.cuh'}\n"
        "for module in pkgutil.walk_packages(sketch_plugin.__path__, 'sketch_plugin.'):\n"
        "    if '.host.' not in module.name:\n"
        "        importlib.import_module(module.name)\n"
        "sketch_plugin.cli.main()\n",
        encoding="utf-8",
    )
    quick = ["--sketch-bank", 256, "--sketch-steps", 5]
    python(site / "probe.py", "demo", *quick, cwd=tmp_path)
    assert any(tmp_path.glob("sketchgan-demo/*/before-after.png"))
