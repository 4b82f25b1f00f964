"""Compares a fused op with its twin, with its derivatives, before it is trusted on a device."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from torch_utils_ext.kernels.source import real_dtype
from torch_utils_ext.networks import Ops
from torch_utils_ext.ops import normalise
from torch_utils_ext.ops.bias_act import bias_act
from torch_utils_ext.ops.fir import between, fir
from torch_utils_ext.ops.haar import inverse_haar
from torch_utils_ext.ops.modulate import modulate
from torch_utils_ext.ops.separable import depthwise, restyle

logger = logging.getLogger(__name__)

Op = Callable[..., Tensor]

FUSED: dict[str, Op] = {
    op.__name__: op for op in (modulate, bias_act, fir, between, inverse_haar, restyle, depthwise)
}
TWINS: dict[str, Op] = {name: getattr(Ops(), name) for name in FUSED}
FUSED["normalise"], TWINS["normalise"] = normalise.normalise, normalise.twin
# How often an op can be differentiated, where that is less than twice.
ORDERS = {"between": 0, "restyle": 0, "depthwise": 0, "normalise": 1}
# The inputs are multiples of 1/2, so only storage rounds, and bfloat16 keeps 8 bits.
_TOLERANCE = 2**-6
_reported: set[tuple[torch.device, str]] = set()


def derivatives(op: Op, inputs: Sequence[Tensor], order: int = 2) -> list[Tensor]:
    """The output, its gradients without and with a graph, and the gradients of those."""
    inputs = [tensor.detach().requires_grad_(order > 0) for tensor in inputs]
    y = op(*inputs)
    if order == 0:
        return [y]
    dy = (torch.arange(y.numel(), device=y.device) % 5 - 2).view(y.shape).to(y.dtype)
    # Sums rather than `grad_outputs`, whose shape check imports sympy.
    plain = torch.autograd.grad((y * dy).sum(), inputs, retain_graph=True)
    if order == 1:
        return [y, *plain]
    first = torch.autograd.grad((y * dy.requires_grad_()).sum(), inputs, create_graph=True)
    along = torch.stack(
        [(g * x.detach()).sum().float() for g, x in zip(first, inputs, strict=True)]
    )
    second = torch.autograd.grad(along.sum(), [*inputs, dy], materialize_grads=True)
    return [y, *plain, *first, *second]


def _trials(op: str, lanes: int, how: Sequence[int]) -> list[tuple[list[Tensor], list[object]]]:
    """The arguments that get gradients, and the rest."""
    random = torch.Generator().manual_seed(0)

    def halves(*shape: int) -> Tensor:
        return torch.randint(-4, 5, shape, generator=random) / 2

    def taps(width: int) -> Tensor:
        return (halves(width) + 0.25).outer(halves(width) + 0.25)

    channels = 3 * lanes
    x, scale, bias = halves(2, channels, 13, 14), halves(2, channels), halves(channels)
    # No output lies near this clamp, where rounding would decide the gradient.
    curve = (0.25, 2.0, 2.0625)
    if op == "bias_act":
        noise = halves(2, 1, 13, 14)
        # Without a gradient for the noise, the backward is one kernel.
        return [([x, scale, noise, bias], [*curve]), ([x, scale], [noise, bias, *curve])]
    if op == "fir":
        up, down, width, phase = how
        return [([x], [taps(width), up, down, width // 2 // up * up + phase, 0.5])]
    if op == "between":
        noise = halves(2, 1, 16 - how[0], 17 - how[0])
        return [([x], [taps(how[0]), scale, noise, bias, scale.flip(0), *curve])]
    if op == "inverse_haar":
        return [([halves(2, 4 * channels, 5, 6)], [])]
    if op == "restyle":
        return [([x], [scale, halves(2, 1, 13, 14), bias, 0.25])]
    if op == "depthwise":
        activation = [halves(2, 1, 13, 14), bias] if how[0] else [None, None]
        return [([x], [halves(channels, 1, 3, 3), scale, *activation, 0.25])]
    if op == "normalise":
        return [([x, halves(2, channels, 15, 16)], [scale[0], bias + 0.25, True, 1])]
    return [([x, scale], [])]


def _compare(op: str, device: torch.device, dtype: torch.dtype, lanes: int, *how: int) -> None:
    def results(
        function: Op,
        trial: tuple[list[Tensor], list[object]],
        place: torch.device,
        storage: torch.dtype,
    ) -> list[Tensor]:
        inputs, rest = tree_map_only(Tensor, lambda t: t.to(place, real_dtype(dtype)), trial)
        stored = [t.to(storage) if t.ndim == 4 and t.shape[1] > 1 else t for t in inputs]
        return derivatives(lambda *given: function(*given, *rest), stored, ORDERS.get(op, 2))

    for trial in _trials(op, lanes, how):
        found = results(FUSED[op], trial, device, dtype)
        # On the CPU, which spares a GPU the loading and tuning of kernels that it will not use.
        exact = results(TWINS[op], trial, torch.device("cpu"), real_dtype(dtype))
        for got, wanted in zip(found, exact, strict=True):
            if not (got.cpu() - wanted).abs().max() <= _TOLERANCE * wanted.abs().max():
                raise ArithmeticError(f"{op} differs from its twin")


@contextmanager
def _no_autocast(device: torch.device) -> Iterator[None]:
    with torch.autocast("cpu", enabled=False), torch.autocast(device.type, enabled=False):
        yield


@cache
def trusted(op: str, device: torch.device, dtype: torch.dtype, lanes: int, *how: int) -> bool:
    """Whether this variant builds and agrees with its twin. If not, the log says why."""
    try:
        with torch.inference_mode(False), torch.enable_grad(), _no_autocast(device):
            _compare(op, device, dtype, lanes, *how)
    except Exception as error:  # Whatever went wrong, the twin gives the right answer.
        if (device, op) not in _reported:
            _reported.add((device, op))
            logger.warning("Using plain PyTorch for %s on %s: %s", op, device, error)
        return False
    return True
