"""Against the programs whose files these are."""

import os
from pathlib import Path

import pytest
import torch

from sketch_plugin.converting import convert
from sketch_plugin.models import load_generator, read_model
from tests import tiny
from tests.host.processes import python
from torch_utils_ext.networks import ARCHITECTURES, Discriminator
from torch_utils_ext.pickles import Snapshot

from . import samples
from .samples import assert_close


def peer(checkout, action, folder):
    python("-B", Path(__file__).with_name("peers.py"), action, folder, cwd=checkout)


def assert_ours_agree(model, seen):
    z, c, images, logits, _ = torch.load(seen)
    snapshot = read_model(model)
    assert_close(snapshot.generator()(z, c, 0.7, noise_mode="const"), images)
    assert snapshot.has_discriminator == (logits is not None)
    if logits is not None:
        assert_close(snapshot.discriminator()(images, c), logits)


def tensorflow_file(architecture, c_dim):
    shape = {"architecture": architecture, "channel_base": 128, "channel_max": 16}
    shared = {"resolution": tiny.SIZE, "label_size": c_dim, "architecture": architecture}
    shared |= {"fmap_base": 64, "fmap_max": 16}
    own = {"latent_size": 8, "dlatent_size": 12, "mapping_layers": 2}
    if c_dim:
        shared |= {"conv_clamp": 1.5, "num_fp16_res": 1, "resample_kernel": [1, 2, 4, 1]}
        own |= {"mapping_lrmul": 0.1, "truncation_psi": 0.5}
    average, latest = (tiny.networks(architecture, c_dim)[0] for _ in range(2))
    average.mapping.w_avg.normal_()
    latest.synthesis.b4.const.normal_()
    # With labels, TensorFlow's has an embedding and no layers after it.
    judge = Discriminator(c_dim, tiny.SIZE, 3, mapping_kwargs={"num_layers": 0}, **shape)
    return samples.tf_bytes(
        (
            samples.tf_generator(latest, **shared, **own),
            samples.tf_discriminator(judge, **shared),
            samples.tf_generator(average, **shared, **own),
        )
    )


def test_tensorflow_pickles_convert_as_in_legacy_py(host_checkout, tmp_path):
    names = {f"{a}-{c_dim}": (a, c_dim) for a in ARCHITECTURES for c_dim in (0, 3)}
    for name, variant in names.items():
        (tmp_path / f"{name}.pkl").write_bytes(tensorflow_file(*variant))
        convert(tmp_path / f"{name}.pkl", tmp_path / f"ours-{name}.pkl")
    peer(host_checkout, "legacy_load", tmp_path)
    for name in names:
        theirs, ours = (tmp_path / f"{prefix}{name}.seen" for prefix in ("", "ours-"))
        assert_ours_agree(tmp_path / f"{name}.pkl", theirs)
        assert_ours_agree(tmp_path / f"{name}.pkl", ours)
        for key, weights in torch.load(theirs)[-1].items():
            changed = tiny.changed(weights, torch.load(ours)[-1][key])
            # The host leaves the default filter in layers that resample nothing.
            assert all(tensor.endswith(".resample_filter") for tensor in changed)


def test_stock_code_loads_what_every_format_converts_to(host_checkout, saved, tmp_path):
    sources = [
        saved(make(*samples.networks()), f"{name}.bin") for name, make in samples.FORMATS.items()
    ]
    for source in sources:
        convert(source, source.with_suffix(".pkl"))
    peer(host_checkout, "legacy_load", tmp_path)
    for source in sources:
        assert_ours_agree(source, source.with_suffix(".seen"))


def test_stylegan2_saved_by_the_stylegan3_code(host_checkout, tmp_path):
    if "SKETCHGAN_TEST_STYLEGAN3" not in os.environ:
        pytest.skip("needs a checkout of stylegan3: set SKETCHGAN_TEST_STYLEGAN3")
    checkout = os.environ["SKETCHGAN_TEST_STYLEGAN3"]
    peer(checkout, "stylegan3_save", tmp_path)
    for c_dim in (0, 3):
        shifted = read_model(tmp_path / f"{c_dim}.pkl").shifted(torch.randn(12))
        (tmp_path / f"shifted-{c_dim}.pkl").write_bytes(shifted.to_bytes())
    for loader in (checkout, host_checkout):
        peer(loader, "legacy_load", tmp_path)
        for model in tmp_path.glob("*.pkl"):
            assert_ours_agree(model, model.with_suffix(".seen"))


def test_gansketchings_files_open_and_go_back(peer_checkout, tmp_path):
    peer(peer_checkout, "gansketching_save", tmp_path)
    for name in ("shifted", "plain"):
        files = [tmp_path / f"{name}-{kind}.pth" for kind in "GD"]
        model = convert(files[0], tmp_path / f"{name}.pkl", discriminator=files[1])
        z, images, logits = torch.load(tmp_path / f"{name}.seen")
        assert_close(load_generator(model)(z, None, noise_mode="const"), images)
        assert_close(read_model(model).discriminator()(images, None), logits)
    convert(model, tmp_path / "G.pth", dest_discriminator=tmp_path / "D.pth")
    for kind, file in zip("GD", files, strict=True):
        assert not tiny.changed(torch.load(file), torch.load(tmp_path / f"{kind}.pth"))


def test_gansketching_loads_a_narrow_model_of_ours(peer_checkout, saved, tmp_path):
    generator, discriminator = samples.networks()
    source = saved(Snapshot.of(generator, discriminator).to_bytes())
    convert(source, tmp_path / "G.pth", dest_discriminator=tmp_path / "D.pth")
    peer(peer_checkout, "gansketching_load", tmp_path)
    z, images, logits = torch.load(tmp_path / "loaded.seen")
    assert_close(generator(z, None, noise_mode="const"), images)
    torch.testing.assert_close(discriminator(images, None), logits, atol=5e-3, rtol=0)
