import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin import UserError, latents
from sketch_plugin.cli import main
from sketch_plugin.latents.inputs import host_z
from sketch_plugin.models import load_generator
from tests.host import processes
from tests.tiny import SIZE, write_model

from .helpers import apart, drawn, read, refusal, seed_z, sketchgan


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=5), st.integers(1, 9))
def test_a_seed_gives_the_hosts_z_wherever_it_stands(seeds, z_dim):
    wanted = torch.cat([seed_z(seed, z_dim) for seed in seeds])
    assert torch.equal(host_z(seeds, z_dim), wanted.float())


def test_pictures_follow_seed_class_and_truncation(classes_model, tmp_path):
    flags = ["--seeds", "7,1030-1031", "--class", 2, "--trunc", 0.5]
    sketchgan("generate", "--network", classes_model, "--outdir", tmp_path, *flags)
    assert len(list(tmp_path.iterdir())) == 3
    generator = load_generator(classes_model)
    for seed in (7, 1030, 1031):
        wanted = drawn(generator, generator.mapping(seed_z(seed), torch.eye(3)[2:], 0.5))
        assert apart(read(tmp_path / f"seed{seed:04d}.png"), wanted) <= 1


def test_the_hosts_script_writes_the_same_files(host_checkout, tmp_path):
    stock = Path(processes.__file__).with_name("stock.py")
    processes.python("-B", stock, tmp_path, "make", cwd=host_checkout)
    flags = ["--network", tmp_path / "skip-3.pkl", "--seeds=9-14", "--class=1", "--trunc=0.7"]
    processes.sketchgan("run", host_checkout / "generate.py", *flags, "--outdir", tmp_path / "host")
    sketchgan("generate", *flags, "--outdir", tmp_path / "ours")
    host, ours = (sorted((tmp_path / side).iterdir()) for side in ("host", "ours"))
    assert [path.name for path in host] == [path.name for path in ours]
    assert apart(list(map(read, host)), list(map(read, ours))) <= 2


def test_a_grid_holds_every_seed_in_order_across_chunks(tiny_model, tmp_path):
    (grid,) = latents.generate(tiny_model, tmp_path, range(1030), grid=True)
    cells = read(grid).reshape(-1, SIZE, 33, SIZE, 3).swapaxes(1, 2).reshape(-1, SIZE, SIZE, 3)
    seeds = [0, 34, 1023, 1024, 1029]
    assert apart(cells[seeds], list(map(read, latents.generate(tiny_model, tmp_path, seeds)))) <= 1
    assert (cells[1030:] == 255).all()


def test_compare_finds_the_runs_source(tiny_model, tuned_model, tmp_path):
    (pair,) = latents.generate(tuned_model, tmp_path, [3], trunc=0.6, compare=True)
    halves = [
        read(*latents.generate(m, tmp_path, [3], trunc=0.6)) for m in (tiny_model, tuned_model)
    ]
    assert apart(*halves) > 10
    assert apart(read(pair), np.hstack(halves)) <= 1


def test_a_grey_model_gives_grey_files(tmp_path):
    model = write_model(tmp_path / "grey.pkl", channels=1)
    assert read(*latents.generate(model, tmp_path, [0])).shape == (SIZE, SIZE)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seeds=5-2"], "rising range"),
        (["--seeds=-1"], "whole number"),
        (["--seeds=0-9999999999"], "at most"),
        (["--seeds=4294967296"], "--seeds takes"),
        (["--seeds=0-600000", "--grid"], "too many"),
        (["--trunc=nan"], "finite"),
        (["--compare"], "--source"),
        (["--projected-z", __file__], "no .npz"),
        (["--projected-z=missing.npz"], "missing.npz"),
        (["--projected-w=w.npz", "--seeds=1"], "cannot go with"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(flags, message, tiny_model, tmp_path):
    assert message in refusal("generate", "--network", tiny_model, "--outdir", tmp_path, *flags)
    assert not list(tmp_path.iterdir())


def test_models_and_latents_that_do_not_fit_are_refused(tiny_model, classes_model, tmp_path):
    for class_idx in (None, -1, 3):
        with pytest.raises(UserError, match="--class from 0 to 2"):
            latents.generate(classes_model, tmp_path, class_idx=class_idx)
    with pytest.raises(UserError, match="is not the source"):
        latents.generate(tiny_model, tmp_path, source=classes_model)
    for z, message in [
        (np.ones((2, 9)), "shape"),
        (np.full((1, 8), np.inf), "finite"),
        ([{}], "npz"),
    ]:
        np.savez(tmp_path / "z.npz", z=z)
        with pytest.raises(UserError, match=message):
            latents.generate(tiny_model, tmp_path, projected_z=tmp_path / "z.npz")


@pytest.mark.parametrize(
    "function", [latents.generate, latents.interpolate, latents.show_directions, latents.project]
)
def test_help_states_the_librarys_numeric_defaults(function):
    name = function.__name__.replace("show_directions", "edit")
    helps = {option.name: option.help for option in main.get_command(None, name).params}
    for name, parameter in inspect.signature(function).parameters.items():
        if type(parameter.default) in (int, float):
            assert float(re.search(r"default: (.*)\]", helps[name])[1]) == parameter.default
