"""Whole networks on the fused ops, and what happens when a kernel cannot be trusted."""

import copy
import shutil

import pytest
import torch

from tests import tiny
from torch_utils_ext.kernels import cpu, launch
from torch_utils_ext.kernels.source import Variant
from torch_utils_ext.networks import ARCHITECTURES, Ops
from torch_utils_ext.ops import FusedOps, selfcheck, use_ops

needs_kernels = pytest.mark.skipif(
    not (shutil.which("c++") or torch.cuda.is_available()), reason="needs a C++ compiler or a GPU"
)


@pytest.fixture(autouse=True)
def unchecked_kernels():
    for forget in (
        selfcheck.trusted.cache_clear,
        selfcheck._reported.clear,
        launch._load.cache_clear,
    ):
        forget()
    yield
    selfcheck.trusted.cache_clear()


def loss_and_gradients(networks, ops, device):
    """Through both networks, with a gradient penalty, so that double backward takes part."""
    generator, discriminator = (use_ops(copy.deepcopy(n).to(device), ops) for n in networks)
    weights = [
        *generator.requires_grad_().parameters(),
        *discriminator.requires_grad_().parameters(),
    ]
    z = torch.randn(4, 8, generator=torch.Generator().manual_seed(1)).to(device)
    images = generator(z, None, noise_mode="const")
    logits = discriminator(images, None)
    (slope,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    gradients = torch.autograd.grad(logits.mean() + slope.square().sum(), weights)
    return images, logits, torch.cat([gradient.flatten() for gradient in gradients])


@needs_kernels
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    # Rounding flips some activations' signs, which changes their gradients by a step.
    ("precision", "error"),
    [(torch.float32, 1e-4), (torch.float16, 0.08), (torch.bfloat16, 0.25)],
    ids=["float32", "float16", "bfloat16"],
)
def test_networks_agree_with_the_twins(architecture, precision, error, device, caplog):
    networks = tiny.networks(architecture, conv_clamp=256, num_fp16_res=2)
    wanted = loss_and_gradients(networks, Ops(), torch.device("cpu"))
    found = loss_and_gradients(networks, FusedOps(precision), device)
    assert not caplog.records, "a kernel fell back to its twin"
    for got, exact in zip(found, wanted, strict=True):
        assert (got.cpu() - exact).norm() < error * exact.norm()


def test_float16_survives_large_styles_and_weights(device):
    generator, _ = tiny.networks(conv_clamp=256, num_fp16_res=2)
    generator.synthesis.b16.conv1.affine.weight *= 1e5
    generator.synthesis.b16.conv1.weight *= 300
    z = torch.randn(2, 8, device=device)
    wanted = generator.to(device)(z, None, noise_mode="const", force_fp32=True)
    found = use_ops(generator, FusedOps(torch.float16))(z, None, noise_mode="const")
    torch.testing.assert_close(found, wanted, atol=0.02 * wanted.abs().max().item(), rtol=0)


def test_a_changed_frozen_weight_is_noticed():
    generator = use_ops(tiny.networks()[0], FusedOps())
    z = torch.randn(2, 8)
    generator(z, None)
    generator.synthesis.b8.conv1.weight[0] += 1
    found = generator(z, None, noise_mode="const")
    wanted = use_ops(generator, Ops())(z, None, noise_mode="const")
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


def test_without_a_compiler_the_twin_runs_and_the_log_says_so(monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    x, scale = torch.randn(2, 4, 3, 3), torch.randn(2, 4)
    assert torch.equal(FusedOps().modulate(x, scale), x * scale[:, :, None, None])
    assert "plain PyTorch for modulate on cpu" in caplog.text
    assert "no-such-compiler" in caplog.text


@needs_kernels
def test_a_kernel_that_disagrees_is_not_used(monkeypatch, caplog, device):
    honest = selfcheck.FUSED["modulate"]
    monkeypatch.setitem(selfcheck.FUSED, "modulate", lambda x, scale: honest(x, scale * 1.05))
    assert not selfcheck.trusted("modulate", device, torch.float32, 4)
    assert "differs from its twin" in caplog.text


@needs_kernels
def test_the_first_use_may_be_in_inference_mode_and_draws_no_random_numbers(device, caplog):
    generator = use_ops(tiny.networks()[0].to(device), FusedOps())
    z = torch.randn(1, 8, device=device)
    state = torch.get_rng_state()
    with torch.inference_mode():
        generator(z, None, noise_mode="const")
    assert torch.equal(torch.get_rng_state(), state)
    assert not caplog.records
    generator(z.requires_grad_(), None).sum().backward()
    assert z.grad.any()


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_a_kernel_that_was_cut_short_in_the_cache_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path))
    variant = Variant("modulate", torch.float32, 1)
    whole = cpu._build(variant).read_bytes()
    cpu._build(variant).write_bytes(whole[:999])
    assert len(cpu._build(variant).read_bytes()) == len(whole)
