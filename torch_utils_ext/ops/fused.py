"""The ops that the plugin hands to the networks: fused kernels, channels-last, mixed precision."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from torch_utils_ext.kernels.launch import lanes
from torch_utils_ext.networks import Layer, Ops
from torch_utils_ext.ops import normalise
from torch_utils_ext.ops.bias_act import bias_act
from torch_utils_ext.ops.conv import conv
from torch_utils_ext.ops.fir import between, factors, fir
from torch_utils_ext.ops.haar import inverse_haar
from torch_utils_ext.ops.modulate import modulate
from torch_utils_ext.ops.selfcheck import trusted
from torch_utils_ext.ops.separable import depthwise, restyle
from torch_utils_ext.ops.tiles import tiled

Network = TypeVar("Network", bound=nn.Module)


def use_ops(network: Network, ops: Ops) -> Network:
    for module in network.modules():
        if isinstance(module, Layer):
            module.ops = ops
    return network


def fastest_dtype(device: torch.device) -> torch.dtype:
    """The lowest precision that the device has instructions for. Emulating one is far slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def _trains(*values: object) -> bool:
    """Whether a gradient will be wanted for any of them."""
    return torch.is_grad_enabled() and any(getattr(v, "requires_grad", False) for v in values)


class FusedOps(Ops):
    """Each kernel runs once it has matched its twin on that device; otherwise the twin does."""

    def __init__(self, precision: torch.dtype = torch.float32) -> None:
        self.precision = precision
        self._derived = WeakTensorKeyDictionary()

    def __deepcopy__(self, memo: object) -> "FusedOps":
        return self

    def dtype(self, device: torch.device, use_fp16: bool) -> torch.dtype:
        # float16 overflows unless the block was trained for it; bfloat16 has float32's range.
        return torch.float32 if self.precision == torch.float16 and not use_fp16 else self.precision

    def _once(self, weight: Tensor, what: object, derive: Callable[[], Tensor]) -> Tensor:
        """What follows from a frozen weight is worked out once, until that weight changes."""
        if weight.requires_grad:
            return derive()
        derived = self._derived.setdefault(weight, {})
        state = (weight._version, weight.data_ptr())
        if what not in derived or derived[what][0] != state:
            with torch.inference_mode(False):
                derived[what] = (state, derive())
        return derived[what][1]

    def kernel(self, weight: Tensor, gain: float, dtype: torch.dtype, transposed: bool) -> Tensor:
        def derive() -> Tensor:
            kernel = weight.transpose(0, 1) if transposed else weight
            kernel = kernel if gain == 1 else kernel * gain
            return kernel.to(dtype, memory_format=torch.channels_last, copy=gain == 1)

        return self._once(weight, (gain, dtype, transposed), derive)

    def energy(self, weight: Tensor) -> Tensor:
        return self._once(weight, "energy", lambda: Ops.energy(self, weight))

    def conv(self, x: Tensor, kernel: Tensor, stride: int, pad: int, transposed: bool) -> Tensor:
        return conv(x, kernel, stride, pad, transposed)

    def modulate(self, x: Tensor, scale: Tensor) -> Tensor:
        if trusted("modulate", x.device, x.dtype, lanes(x)):
            return modulate(x, scale)
        return super().modulate(x, scale)

    def bias_act(
        self,
        x: Tensor,
        scale: Tensor | None,
        noise: Tensor | None,
        bias: Tensor | None,
        slope: float,
        gain: float,
        clamp: float | None,
    ) -> Tensor:
        op = bias_act if trusted("bias_act", x.device, x.dtype, lanes(x)) else super().bias_act
        return op(x, scale, noise, bias, slope, gain, clamp)

    def fir(self, x: Tensor, taps: Tensor, up: int, down: int, pad: int, gain: float) -> Tensor:
        separable = factors(taps) is not None
        if separable and trusted("fir", x.device, x.dtype, lanes(x), up, down, len(taps), pad % up):
            return fir(x, taps, up, down, pad, gain)
        return super().fir(x, taps, up, down, pad, gain)

    def between(self, x: Tensor, taps: Tensor, *rest: Any) -> Tensor:
        fits = not _trains(x, *rest) and factors(taps) is not None
        if fits and trusted("between", x.device, x.dtype, lanes(x), len(taps)):
            return between(x, taps, *rest)
        return super().between(x, taps, *rest)

    def inverse_haar(self, x: Tensor) -> Tensor:
        if trusted("inverse_haar", x.device, x.dtype, lanes(x, bands=4)):
            return inverse_haar(x)
        return super().inverse_haar(x)

    def restyle(self, x: Tensor, *rest: Any) -> Tensor:
        if not _trains(x, *rest) and trusted("restyle", x.device, x.dtype, lanes(x)):
            return restyle(x, *rest)
        return super().restyle(x, *rest)

    def depthwise(
        self,
        x: Tensor,
        weight: Tensor,
        scale: Tensor,
        noise: Tensor | None,
        bias: Tensor | None,
        slope: float,
    ) -> Tensor:
        fits = not _trains(x, weight, scale, noise, bias)
        fits = fits and trusted("depthwise", x.device, x.dtype, lanes(x), bias is not None)
        return (depthwise if fits else super().depthwise)(x, weight, scale, noise, bias, slope)

    def pointwise(self, x: Tensor, weight: Tensor) -> Tensor:
        fits = x.is_cpu and x.dtype == torch.float32 and len(x) and not _trains(x, weight)
        if fits and torch.backends.mkldnn.is_available():
            # On one thread torch would choose BLAS, which is half as fast on AMD's processors.
            kernel = self.kernel(weight, 1.0, x.dtype, False)
            return torch.mkldnn_convolution(x, kernel, None, (0, 0), (1, 1), (1, 1), 1)
        return super().pointwise(x, weight)

    def tiled(
        self,
        block: Callable[..., Tensor],
        x: Tensor,
        styles: list[Tensor],
        noises: list[Tensor | None],
    ) -> Tensor:
        # A backward pass holds every tile anyway.
        fits = x.is_cpu and not _trains(x, *styles, *noises)
        return (tiled if fits else super().tiled)(block, x, styles, noises)


def normalised(x: Tensor, *rest: Any) -> Tensor:
    """`normalise.normalise` where it can be trusted, else its twin."""
    # A subclass, such as torch.compile's fake tensor, may have no memory for a kernel to read.
    works = type(x) is Tensor and trusted("normalise", x.device, x.dtype, lanes(x))
    return (normalise.normalise if works else normalise.twin)(x, *rest)
