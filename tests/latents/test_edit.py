import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin import UserError, latents
from sketch_plugin.latents.ganspace import (
    Directions,
    Edit,
    apply_edits,
    compute_directions,
    read_directions,
)
from sketch_plugin.models import load_generator

from .helpers import apart, drawn, read, refusal, seed_z, sketchgan


def test_directions_are_the_principal_axes_of_fresh_samples(tiny_model, device):
    generator = load_generator(tiny_model).to(device)
    found = compute_directions(generator)
    z = torch.randn(50_000, 8, generator=torch.Generator().manual_seed(1)).to(device)
    standard = (generator.mapping.w(z, None) - found.mean) @ found.components.T / found.stdev
    moments = standard.T @ standard / len(z)
    torch.testing.assert_close(moments, torch.eye(12, device=device), atol=0.06, rtol=0)
    torch.testing.assert_close(found.components.norm(dim=1), torch.ones(12, device=device))
    assert (found.stdev.diff() <= 0).all()


@given(st.integers(0, 2), st.floats(-9, 9), st.lists(st.integers(0, 5), min_size=2, max_size=2))
def test_an_edit_moves_only_its_layers_both_ends_included(component, strength, layers):
    first, last = sorted(layers)
    directions = Directions(torch.eye(3), torch.tensor([3.0, 2.0, 1.0]), torch.zeros(3))
    ws, wanted = torch.zeros(2, 2, 6, 3)
    wanted[:, first : last + 1, component] = strength * (3 - component)
    moved = apply_edits(ws, directions, [Edit(component, strength, (first, last))])
    torch.testing.assert_close(moved, wanted)
    assert not ws.any()


def test_edits_use_the_sources_directions_and_precede_truncation(tiny_model, tuned_model, tmp_path):
    flags = ["--apply=0:-2.5:1-3", "--apply=2:1", "--seeds=5,6", "--trunc=0.5"]
    sketchgan("edit", "--network", tuned_model, "--outdir", tmp_path, *flags)
    generator, found = load_generator(tuned_model), compute_directions(load_generator(tiny_model))
    before = generator.mapping(seed_z(6), None)
    after = apply_edits(before, found, [Edit(0, -2.5, (1, 3)), Edit(2, 1)])
    for name, ws in {"before": before, "after": after}.items():
        wanted = drawn(generator, (ws + generator.mapping.w_avg) / 2)
        assert apart(read(tmp_path / f"seed0006-{name}.png"), wanted) <= 1


def test_the_sheet_leaves_directions_that_serve_again(tiny_model, tmp_path):
    sheet = latents.show_directions(tiny_model, tmp_path, [0], components=[1, 4])
    rows = read(sheet).reshape(2, -1, 5, 64, 3)[:, -64:]
    assert apart(rows[0, :, 2], rows[1, :, 2]) <= 4 < apart(rows[0, :, 0], rows[1, :, 0])
    again = latents.show_directions(
        tiny_model, tmp_path / "again", [0], components=[1, 4], directions=sheet.with_suffix(".npz")
    )
    assert apart(read(again), read(sheet)) == 0


def test_published_directions_are_read(peer_checkout, tiny_model, tmp_path):
    path = peer_checkout / "weights" / "ganspace_cat.npz"
    moved = apply_edits(torch.zeros(1, 14, 512), read_directions(path), [Edit(27, 50, (2, 4))])
    with np.load(path) as arrays:
        wanted = arrays["lat_comp"][27, 0] * 50 * arrays["lat_stdev"][27]
    np.testing.assert_allclose(moved[0, 4], wanted, rtol=1e-5)
    with pytest.raises(UserError, match="w of 512"):
        latents.show_directions(tiny_model, tmp_path, directions=path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--apply=12:1"], "from 0 to 11"),
        (["--components=0-12"], "from 0 to 11"),
        (["--apply=0:1:2-6"], "from 0 to 5"),
        (["--apply=0:inf"], "finite"),
        (["--apply=0:much"], "--apply"),
        (["--apply=0"], "of the form"),
        (["--apply=0:1", "--layers=1-2"], "no use"),
        (["--directions", __file__], "lat_comp"),
    ],
)
def test_bad_requests_are_refused(flags, message, tiny_model, tmp_path):
    assert message in refusal("edit", "--network", tiny_model, "--outdir", tmp_path, *flags)
    assert not list(tmp_path.iterdir())
