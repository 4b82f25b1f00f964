"""The sources in cuda/, executed on each device, against their twins."""

import shutil
import weakref

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_utils_ext.kernels.source import real_dtype
from torch_utils_ext.ops.conv import conv
from torch_utils_ext.ops.selfcheck import FUSED, ORDERS, TWINS, derivatives

pytestmark = pytest.mark.skipif(
    not (shutil.which("c++") or torch.cuda.is_available()), reason="needs a C++ compiler or a GPU"
)

# Relative to the largest value: a few roundings of the storage type.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
CASES = ["modulate", "bias_act", "shared_noise", "no_noise", "bare", "blur", "up", "down"]
CASES += ["odd_up", "own_bias", "inverse_haar"]
FROZEN_CASES = ["between", "normalise", "normalise_residual"]
FROZEN_CASES += ["restyle", "restyle_no_noise", "depthwise", "depthwise_shared", "depthwise_bare"]


def like(x, *smalls):
    return [small.to(real_dtype(x.dtype)) for small in smalls]


def case(name, shape, dtype, device):
    """The op's name, a function of an implementation and the tensors, and those tensors."""
    torch.manual_seed(0)
    samples, channels, *size = shape

    def random(*shape):
        return torch.randn(shape, device=device, dtype=real_dtype(dtype))

    x, scale, bias = random(*shape).to(dtype), random(samples, channels), random(channels)
    taps = random(4).outer(random(4))  # not symmetric, so that a missing flip shows
    if name == "modulate":
        return name, lambda op, *tensors: op(*tensors), [x, scale]
    if name in ("blur", "up", "odd_up", "down"):
        how = {"blur": (1, 1, 2), "up": (2, 1, 2), "odd_up": (2, 1, 3), "down": (1, 2, 1)}[name]
        return "fir", lambda op, x: op(x, taps, *how, 1.5), [x]
    if name == "between":
        rest = [taps, scale, random(samples, 1, size[0] - 1, size[1] - 1), bias, scale.flip(1)]
        return name, lambda op, *tensors: op(*tensors, 0.2, 1.4, 20.0), [x, *rest]
    if name == "inverse_haar":
        return name, lambda op, x: op(x), [random(samples, 4 * channels, *size).to(dtype)]
    if name == "restyle_no_noise":
        return "restyle", lambda op, x, s, b: op(x, s, None, b, 0.2), [x, scale, bias]
    if name == "depthwise_bare":
        tensors = [x, random(channels, 1, 3, 3), scale]
        return "depthwise", lambda op, *tensors: op(*tensors, None, None, 0.2), tensors
    if name in ("restyle", "depthwise", "depthwise_shared"):
        weight = [] if name == "restyle" else [random(channels, 1, 3, 3)]
        noise = random(1 if name == "depthwise_shared" else samples, 1, *size)
        tensors = [x, *weight, scale, noise, bias]
        return name.split("_")[0], lambda op, *tensors: op(*tensors, 0.2), tensors
    if name == "normalise":
        margin, weight = min(3, min(size) - 1), random(channels)
        return name, lambda op, x: op(x, None, *like(x, weight, bias), True, margin), [x + 3]
    if name == "normalise_residual":
        residual = random(samples, channels, size[0] + 2, size[1] + 2).to(dtype)
        return "normalise", lambda op, *both: op(*both, None, None, False, 1), [x, residual]
    if name == "own_bias":  # The twin knows only a shared one.

        def call(op, x, b):
            if op is FUSED["bias_act"]:
                return op(x, None, None, b, 0.2, 1.4, None)
            return op(x + b[:, :, None, None], None, None, None, 0.2, 1.4, None)

        return "bias_act", call, [x, scale]
    if name == "bare":
        return "bias_act", lambda op, x: op(x, None, None, None, 0.0, 1.4, None), [x]
    # Where rounding can move a value onto the clamp, its gradient is a matter of chance.
    settings = (0.2, 1.4, 1.5 if dtype == real_dtype(dtype) else None)
    if name == "no_noise":
        return "bias_act", lambda op, x, s, b: op(x, s, None, b, *settings), [x, scale, bias]
    noise = random(samples if name == "bias_act" else 1, 1, *size)
    return "bias_act", lambda op, *tensors: op(*tensors, *settings), [x, scale, noise, bias]


def assert_matches_twin(name, shape, dtype, device):
    op, call, tensors = case(name, shape, dtype, device)
    fused = derivatives(lambda *given: call(FUSED[op], *given), tensors, ORDERS.get(op, 2))
    exact = [tensor.double() for tensor in tensors]
    twin = derivatives(lambda *given: call(TWINS[op], *given), exact, ORDERS.get(op, 2))
    assert fused[0].dtype == dtype
    for got, wanted in zip(fused, twin, strict=True):
        limit = TOLERANCES[dtype] * max(wanted.abs().max().item(), 1)
        torch.testing.assert_close(got.double(), wanted, atol=limit, rtol=0)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("shape", [(3, 32, 9, 13), (2, 3, 6, 5)], ids=["wide", "rgb"])
@pytest.mark.parametrize("name", CASES + FROZEN_CASES)
def test_values_and_two_orders_of_gradients_match_the_twin(name, shape, dtype, device):
    assert_matches_twin(name, shape, dtype, device)


@pytest.mark.parametrize("name", CASES)
def test_gradcheck_and_gradgradcheck(name, device):
    op, call, tensors = case(name, (2, 2, 4, 5), torch.float64, device)
    tensors = [tensor.requires_grad_() for tensor in tensors]
    assert torch.autograd.gradcheck(lambda *given: call(FUSED[op], *given), tensors)
    assert torch.autograd.gradgradcheck(lambda *given: call(FUSED[op], *given), tensors)


@given(
    st.sampled_from(CASES + FROZEN_CASES),
    st.tuples(st.integers(1, 3), st.sampled_from([1, 3, 48]), *[st.integers(2, 11)] * 2),
)
def test_any_shape(name, shape):
    assert_matches_twin(name, shape, torch.float32, torch.device("cpu"))


@pytest.mark.parametrize("name", CASES)
def test_strided_offset_and_empty_inputs(name, device):
    op, call, (x, *rest) = case(name, (2, 16, 6, 6), torch.float32, device)
    wanted = call(FUSED[op], x, *rest)
    strided = x.repeat_interleave(2, 3)[..., ::2]
    shifted = torch.cat([x.new_zeros(1), x.permute(0, 2, 3, 1).flatten()])[1:]
    for view in (strided, shifted.view(2, 6, 6, -1).permute(0, 3, 1, 2)):
        assert torch.equal(call(FUSED[op], view, *rest), wanted)
    op, call, tensors = case(name, (0, 16, 6, 6), torch.float32, device)
    assert call(FUSED[op], *tensors).shape == (0, *wanted.shape[1:])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_a_clamp_that_storage_rounds_down_still_stops_the_gradient(dtype, device):
    x = torch.tensor([500.0, -5000.0, 1.0, torch.nan], device=device, dtype=dtype)
    x = x.view(1, 1, 1, 4).requires_grad_()
    y = FUSED["bias_act"](x, None, None, None, 0.2, 1.0, 256 * 0.5**0.5)
    y.backward(torch.ones_like(y))
    assert x.grad.flatten()[:3].tolist() == [0, 0, 1]
    assert y.flatten()[3].isnan()


def test_mismatched_shapes_never_reach_a_kernel():
    x = torch.zeros(2, 4, 3, 3)
    with pytest.raises(ValueError, match="does not fit"):
        FUSED["modulate"](x, torch.zeros(1, 4))
    with pytest.raises(ValueError, match="does not fit"):
        FUSED["bias_act"](x, None, torch.zeros(2, 1, 2, 2), None, 0.2, 1.0, None)
    with pytest.raises(ValueError, match="does not fit"):
        FUSED["depthwise"](x, torch.zeros(3, 1, 3, 3), torch.zeros(2, 4), None, None, 0.2)
    with pytest.raises(ValueError, match="does not fit"):
        FUSED["inverse_haar"](x[:, :3])


@pytest.mark.parametrize("how", [(1, 1, False), (2, 0, False), (2, 0, True)], ids=str)
def test_the_convolutions_own_second_derivative(how, device):
    torch.manual_seed(0)
    shapes = (2, 2, 6, 5), (2, 2, 3, 3)
    inputs = [
        torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in shapes
    ]
    assert torch.autograd.gradgradcheck(lambda *both: conv(*both, *how), inputs)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_frozen_convolution_does_not_keep_its_input(transposed, device):
    torch.manual_seed(0)
    kernel = torch.randn(2, 2, 3, 3, dtype=torch.float64, device=device)
    x = torch.randn(2, 2, 6, 5, dtype=torch.float64, device=device, requires_grad=True)

    def convolved(x):
        return conv(x.sin(), kernel, 2, 0, transposed)

    assert torch.autograd.gradcheck(convolved, x) and torch.autograd.gradgradcheck(convolved, x)
    doubled = 2 * x
    y, memory = conv(doubled, kernel, 2, 0, transposed), weakref.ref(doubled.untyped_storage())
    del doubled
    assert y.requires_grad and memory() is None
