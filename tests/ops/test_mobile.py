"""MobileStyleGAN on the fused ops, whole and in tiles, against the twins."""

import pytest
import torch

from tests import tiny
from tests.ops.test_fused import needs_kernels
from torch_utils_ext.networks import Ops
from torch_utils_ext.ops import FusedOps, tiles, use_ops

PRECISIONS = pytest.mark.parametrize(
    # Rounding flips some activations' signs, which changes their gradients by a step.
    ("precision", "error"),
    [(torch.float32, 1e-4), (torch.bfloat16, 0.15)],
    ids=["float32", "bfloat16"],
)


def styles(synthesis, count=3):
    rng = torch.Generator().manual_seed(1)
    return torch.randn(count, synthesis.num_ws, synthesis.w_dim, generator=rng)


def assert_near(found, wanted, error):
    for got, exact in zip(found, wanted, strict=True):
        assert got.shape == exact.shape
        assert (got.cpu() - exact).norm() < error * exact.norm()


@needs_kernels
@PRECISIONS
def test_pictures_and_early_features_agree_with_the_twins(precision, error, device, caplog):
    def results(ops, device):
        synthesis = use_ops(tiny.mobile().synthesis.to(device), ops)
        ws = styles(synthesis).to(device)
        return [synthesis(ws, noise_mode="const"), *synthesis.early_features(ws)]

    found = results(FusedOps(precision), device)
    assert not caplog.records, "a kernel fell back to its twin"
    assert found[0].dtype == torch.float32 and found[0].is_contiguous()
    assert [features.shape[1:] for features in found[1:]] == [(16, 4, 4), (16, 8, 8)]
    assert_near(found, results(Ops(), "cpu"), error / 5)


@needs_kernels
@PRECISIONS
def test_gradients_reach_ws_and_the_noise(precision, error, device):
    def gradients(ops, device):
        synthesis = use_ops(tiny.mobile().synthesis.to(device), ops)
        inputs = [x.requires_grad_() for x in (styles(synthesis).to(device), *synthesis.buffers())]
        return torch.autograd.grad(synthesis(inputs[0], noise_mode="const").square().sum(), inputs)

    assert_near(gradients(FusedOps(precision), device), gradients(Ops(), "cpu"), error)


@pytest.mark.parametrize("noise_mode", ["const", "random", "none"])
@pytest.mark.parametrize("tile_bytes", [1, 1600, 9000], ids=["rows", "bands", "samples"])
def test_tiles_leave_no_seams(tile_bytes, noise_mode, monkeypatch):
    monkeypatch.setattr(tiles, "_TILE_BYTES", tile_bytes)

    def pictures(ops):
        synthesis = use_ops(tiny.mobile().synthesis, ops)
        return synthesis(styles(synthesis), noise_mode=noise_mode)

    torch.testing.assert_close(pictures(FusedOps()), pictures(Ops()), atol=1e-4, rtol=1e-4)


def test_the_layers_that_the_manual_calls_unused_are():
    synthesis = tiny.mobile((16, 16, 16, 8)).synthesis
    ws = styles(synthesis).requires_grad_()
    synthesis(ws).sum().backward()
    assert [layer for layer in range(11) if not ws.grad[:, layer].any()] == [3, 6, 10]


@pytest.mark.parametrize("generator", [tiny.mobile, lambda: tiny.networks()[0]])
def test_an_unknown_noise_mode_is_refused(generator):
    with pytest.raises(ValueError, match="const, random or none"):
        generator()(torch.randn(1, 8), None, noise_mode="constant")
