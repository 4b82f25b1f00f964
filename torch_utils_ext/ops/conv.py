"""`Ops.conv` with a second derivative made of an ordinary convolution and weight gradient.

torch's own takes a whole feature map for a kernel, which makes R1 several times slower on a GPU.
A first derivative stays torch's, since it skips the gradients that a pass does not ask for.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

_aten = torch.ops.aten


def conv(x: Tensor, kernel: Tensor, stride: int, pad: int, transposed: bool) -> Tensor:
    # Stride, padding, dilation, transposition, output padding and groups.
    how = [stride] * 2, [pad] * 2, [1, 1], transposed, [0, 0], 1

    def regraph(gradients: tuple[Tensor | None, ...], given: tuple[Tensor, ...]) -> Any:
        dx, *others = gradients
        if dx is None or not torch.is_grad_enabled():
            return None
        return _InputGradient.apply(given[0], kernel, dx.detach(), how), *others

    y = _aten.convolution(x, kernel, None, *how)
    if y.grad_fn is not None and x.requires_grad:
        y.grad_fn.register_hook(regraph)
        forget_input(y)
    return y


def forget_input(y: Tensor) -> None:
    """If a convolution with a frozen kernel made `y`, its backward keeps only the input's layout.

    torch would keep the values, which only the kernel's gradient needs.
    """
    node: Any = y.grad_fn
    if node is not None and node.name() == "ConvolutionBackward0" and not node.next_functions[1][0]:
        # Hooks that the caller has set, as checkpointing does, cannot be replaced.
        with suppress(RuntimeError):
            node._raw_saved_input.register_hooks(_blank_maker, lambda make: make())


def _blank_maker(x: Tensor) -> Callable[[], Tensor]:
    return partial(torch.empty_strided, x.shape, x.stride(), dtype=x.dtype, device=x.device)


class _InputGradient(torch.autograd.Function):
    """Passes on `dx`, which torch has computed, as a function of `dy` and the kernel."""

    @staticmethod
    def forward(ctx: Any, dy: Tensor, kernel: Tensor, dx: Tensor, how: Any) -> Tensor:
        ctx.save_for_backward(dy, kernel)
        ctx.how = how
        return dx.detach()

    @staticmethod
    def backward(ctx: Any, ddx: Tensor) -> tuple[Tensor | None, ...]:
        dy, kernel = ctx.saved_tensors
        dkernel = None
        if ctx.needs_input_grad[1]:
            wanted = [False, True, False]
            dkernel = _aten.convolution_backward(dy, ddx, kernel, None, *ctx.how, wanted)[1]
        return _aten.convolution(ddx, kernel, None, *ctx.how), dkernel, None, None
