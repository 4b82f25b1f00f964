"""Compares a fused op with its twin, to second order, before it is trusted on a device."""

import logging
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from torch_utils_ext.kernels.source import real_dtype
from torch_utils_ext.networks import Ops
from torch_utils_ext.ops.bias_act import bias_act
from torch_utils_ext.ops.fir import fir
from torch_utils_ext.ops.modulate import modulate

logger = logging.getLogger(__name__)

FUSED: dict[str, Callable[..., Tensor]] = {"modulate": modulate, "bias_act": bias_act, "fir": fir}
# The inputs are multiples of 1/2, so only storage rounds, and bfloat16 keeps 8 bits.
_TOLERANCE = 2**-6
_reported: set[tuple[torch.device, str]] = set()


def derivatives(op: Callable[..., Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The output, its gradients without and with a graph, and the gradients of those."""
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    y = op(*inputs)
    dy = (torch.arange(y.numel(), device=y.device) % 5 - 2).view(y.shape).to(y.dtype)
    # Sums rather than `grad_outputs`, whose shape check imports sympy.
    plain = torch.autograd.grad((y * dy).sum(), inputs, retain_graph=True)
    first = torch.autograd.grad((y * dy.requires_grad_()).sum(), inputs, create_graph=True)
    along = torch.stack(
        [(g * x.detach()).sum().float() for g, x in zip(first, inputs, strict=True)]
    )
    second = torch.autograd.grad(along.sum(), [*inputs, dy], materialize_grads=True)
    return [y, *plain, *first, *second]


def _compare(op: str, device: torch.device, dtype: torch.dtype, lanes: int, *how: int) -> None:
    random = torch.Generator().manual_seed(0)

    def halves(*shape: int) -> Tensor:
        return (torch.randint(-4, 5, shape, generator=random) / 2).to(device, real_dtype(dtype))

    channels = 3 * lanes
    x, scale = halves(2, channels, 7, 9), halves(2, channels)
    inputs: list[Tensor] = [x, scale]
    settings: tuple[object, ...] = ()
    if op == "bias_act":
        # No output lies near this clamp, where rounding would decide the gradient.
        settings = (0.25, 2.0, 2.0625)
        noise, bias = halves(2, 1, 7, 9), halves(channels)
        inputs += [noise, bias]
    if op == "fir":
        up, down, width = how
        inputs, settings = [x], (halves(width, width), up, down, width // 2, 0.5)

    def results(function: Callable[..., Tensor], storage: torch.dtype) -> list[Tensor]:
        stored = [x.to(storage), *inputs[1:]]
        found = derivatives(lambda *given: function(*given, *settings), stored)
        if op == "bias_act":  # Without a gradient for the noise, the backward is one kernel.
            found += derivatives(
                lambda x, scale, bias: function(x, scale, noise, bias, *settings),
                [stored[0], scale, bias],
            )
        return found

    pairs = zip(results(FUSED[op], dtype), results(getattr(Ops(), op), x.dtype), strict=True)
    for got, wanted in pairs:
        if not (got - wanted).abs().max() <= _TOLERANCE * wanted.abs().max():
            raise ArithmeticError(f"{op} differs from its twin")


@cache
def trusted(op: str, device: torch.device, dtype: torch.dtype, lanes: int, *how: int) -> bool:
    """Whether this variant builds and agrees with its twin. If not, the log says why."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            _compare(op, device, dtype, lanes, *how)
    except Exception as error:  # Whatever went wrong, the twin gives the right answer.
        if (device, op) not in _reported:
            _reported.add((device, op))
            logger.warning("Using plain PyTorch for %s on %s: %s", op, device, error)
        return False
    return True
