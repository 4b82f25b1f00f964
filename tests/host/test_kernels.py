"""The host's own ops on our kernels, against its reference code."""

import importlib
import shutil
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.hooks.host import kernels
from tests.host.processes import copy_checkout, sketchgan
from torch_utils_ext.ops.selfcheck import derivatives

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
DRAWING_SCRIPT = """
import sys, torch
from torch_utils.ops import bias_act
from training import augment, networks

if __name__ == "__main__":
    torch.manual_seed(0)
    G = networks.Generator(8, 0, 8, 16, 3, synthesis_kwargs={"channel_max": 16})
    D = networks.Discriminator(0, 16, 3, channel_max=16)
    images = G(torch.randn(4, 8), None)
    logits = D(augment.AugmentPipe(rotate=1, scale=1)(images), None)
    (slope,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    slope.square().sum().backward()
    served = hasattr(bias_act.bias_act, "__wrapped__")
    gradients = D.b16.conv0.weight.grad, G.mapping.fc0.weight.grad
    torch.save([served, images, slope, *gradients], sys.argv[1])
"""
LAYOUTS = [torch.contiguous_format, torch.channels_last]


@pytest.fixture(scope="module")
def ops(host_checkout):
    """Each op as (served, reference). The served one may not fall back unless a test lets it."""
    with pytest.MonkeyPatch.context() as patch:
        before = set(sys.modules)
        patch.syspath_prepend(host_checkout)
        found = {}
        for name in ("bias_act", "upfirdn2d"):
            module = importlib.import_module(f"torch_utils.ops.{name}")
            patch.setattr(module, name, getattr(module, name))
            getattr(kernels, f"serve_{name}")(module)
            found[name] = getattr(module, name), getattr(module, f"_{name}_ref")
        yield found
        for name in set(sys.modules) - before:
            if name.split(".")[0] in ("torch_utils", "dnnlib"):
                del sys.modules[name]


def assert_alike(pair, call, inputs, fused=True):
    served, reference = (derivatives(lambda *x, op=op: call(op, *x), inputs) for op in pair)
    node = served[0].grad_fn
    while node is not None and type(node).__name__ not in ("_ForwardBackward", "_ResampleBackward"):
        node = node.next_functions[0][0] if node.next_functions else None
    assert (node is not None) == fused
    torch.testing.assert_close(served, reference, atol=1e-3, rtol=1e-4, check_stride=False)
    return served[0]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("shape", [(2, 16, 8, 8), (3, 3, 5, 7), (4, 32)], ids=str)
@pytest.mark.parametrize(
    "how",
    [{"act": "lrelu", "clamp": 1.0}, {"gain": 0.7, "clamp": 1}, {"act": "relu"}, {"act": "tanh"}],
    ids=str,
)
def test_bias_act(ops, how, shape, layout, device):
    torch.manual_seed(0)
    x, bias = torch.randn(shape, device=device), torch.randn(shape[1], device=device)
    x = x.contiguous(memory_format=layout) if x.ndim == 4 else x
    fused = how.get("act") != "tanh"
    y = assert_alike(ops["bias_act"], lambda op, x, b: op(x, b, **how), [x, bias], fused)
    assert y.stride() == x.stride()


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize(
    ("taps", "how"),
    [
        ((4, 4), {"padding": [1, 1, 1, 1], "gain": 4}),
        ((4, 4), {"up": 2, "padding": [2, 1, 2, 1], "gain": 4}),
        ((12,), {"up": 2, "padding": [6, 5, 6, 5], "gain": 4}),
        ((12,), {"down": 2, "padding": -1, "flip_filter": True}),
    ],
)
def test_upfirdn2d_as_the_host_calls_it(ops, taps, how, layout, device):
    torch.manual_seed(0)
    x = torch.randn(2, 16, 20, 23, device=device).contiguous(memory_format=layout)
    f = torch.rand(taps[0], device=device)
    f = f.outer(f.flip(0)) if len(taps) == 2 else f
    y = assert_alike(ops["upfirdn2d"], lambda op, x: op(x, f, **how), [x])
    assert y.is_contiguous(memory_format=layout)


@given(
    st.sampled_from([(1, 1), (2, 1), (1, 2)]),
    st.lists(st.integers(-2, 5), min_size=4, max_size=4),
    st.booleans(),
)
def test_upfirdn2d_with_any_padding(ops, scaling, padding, flip):
    torch.manual_seed(0)
    f = torch.rand(4)
    assert_alike(
        ops["upfirdn2d"],
        lambda op, x: op(x, f, *scaling, padding, flip),
        [torch.randn(1, 2, 11, 9)],
    )


def test_other_filters_take_the_hosts_reference(ops):
    f = torch.eye(3)
    assert_alike(ops["upfirdn2d"], lambda op, x: op(x, f), [torch.randn(1, 2, 6, 6)], fused=False)


def test_a_script_uses_them_unless_told_not_to_and_draws_the_same(host_checkout, tmp_path):
    checkout = copy_checkout(host_checkout, tmp_path / "host")
    (checkout / "draw.py").write_text(DRAWING_SCRIPT)
    for setting in "01":
        sketchgan("run", checkout / "draw.py", tmp_path / setting, SKETCHGAN_HOST_KERNELS=setting)
    (stock_served, *stock), (served, *ours) = (torch.load(tmp_path / setting) for setting in "01")
    assert (stock_served, served) == (False, True)
    torch.testing.assert_close(ours, stock, atol=1e-3, rtol=1e-3)
