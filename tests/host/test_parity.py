"""Our networks and pickles against the real host's."""

from pathlib import Path

import pytest
import torch

import sketch_plugin
from tests import tiny
from torch_utils_ext.networks import ARCHITECTURES, Ops
from torch_utils_ext.ops import FusedOps, use_ops
from torch_utils_ext.pickles import Snapshot

from .processes import python, sketchgan


@pytest.fixture(scope="module")
def stock(host_checkout):
    script = Path(__file__).with_name("stock.py")
    return lambda *arguments: python("-B", script, *arguments, cwd=host_checkout)


@pytest.fixture(scope="module")
def host_models(stock, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host-models")
    stock(folder, "make", "evaluate")
    return folder


def assert_ours_agree(path, ops, device="cpu"):
    """With what stock code computed from the same pickle."""
    z, c, images, logits, _ = torch.load(path.with_suffix(".pt"), map_location=device)
    snapshot = Snapshot.read(path)
    generator = use_ops(snapshot.generator().to(device), ops)
    ours = generator(z, c, truncation_psi=0.7, noise_mode="const", force_fp32=True)
    torch.testing.assert_close(ours, images, atol=1e-4, rtol=0)
    judge = use_ops(snapshot.discriminator().to(device), ops)
    torch.testing.assert_close(judge(images, c, force_fp32=True), logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize("ops", [Ops(), FusedOps()], ids=["twins", "fused"])
@pytest.mark.parametrize("c_dim", [0, 3])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_our_networks_equal_the_hosts(architecture, c_dim, ops, host_models, device):
    assert_ours_agree(host_models / f"{architecture}-{c_dim}.pkl", ops, device)


def test_stock_code_loads_tuned_pickles(stock, host_models, tiny_model, sketch_folder, tmp_path):
    sources = [tiny_model, host_models / "skip-0.pkl", host_models / "resnet-3.pkl"]
    for source in sources:
        options = {"sketch_data": sketch_folder, "sketch_method": "paper", "sketch_steps": 2}
        sketch_plugin.train(outdir=tmp_path, resume=source, **options).rename(
            tmp_path / source.name
        )
    stock(tmp_path, "evaluate")
    for source in sources:
        assert_ours_agree(tmp_path / source.name, Ops())
        before, loaded = tiny.weights(source), torch.load(tmp_path / f"{source.stem}.pt")[-1]
        assert tiny.changed(before, loaded) == {name for name in before if "mapping." in name}


def test_legacy_py_can_rebuild_a_pickle_with_our_source(host_checkout, stock, tiny_model, tmp_path):
    arguments = ["--source", tiny_model, "--dest", tmp_path / "fp16.pkl", "--force-fp16=1"]
    sketchgan("run", host_checkout / "legacy.py", *arguments)
    stock(tmp_path, "evaluate")
    assert_ours_agree(tmp_path / "fp16.pkl", Ops())
    assert Snapshot.read(tmp_path / "fp16.pkl").generator().synthesis.b16.use_fp16
