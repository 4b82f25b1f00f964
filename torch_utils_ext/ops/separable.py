"""`Ops.restyle` and `Ops.depthwise` on the kernels of those names, with no gradient."""

from torch import Tensor

from torch_utils_ext.kernels import launch as k
from torch_utils_ext.ops.bias_act import checked_smalls, sample_stride

# As many sums as stay in registers.
_CPU_STRIP, GPU_STRIP = 8, 4


def restyle(x: Tensor, scale: Tensor, noise: Tensor | None, bias: Tensor, slope: float) -> Tensor:
    y = k.empty(x.shape, x)
    k.launch("restyle", k.run_grid(x), [*_restyling(x, scale, noise, bias, y, slope), k.pixels(x)])
    return y


def depthwise(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    noise: Tensor | None,
    bias: Tensor | None,
    slope: float,
) -> Tensor:
    samples, channels, rows, columns = x.shape
    if weight.shape != (channels, 1, 3, 3):
        raise ValueError(f"a weight of {tuple(weight.shape)} does not fit {tuple(x.shape)}")
    y, strip = k.empty(x.shape, x), GPU_STRIP if x.is_cuda else _CPU_STRIP
    taps = k.small(weight.flatten(1).t(), x)
    fields = [*_restyling(x, scale, noise, bias, y, slope), taps, columns]
    constants = (("ACTIVATES", int(bias is not None)), ("STRIP", strip))
    k.launch("depthwise", (samples, rows, -(-columns // strip), channels), fields, constants)
    return y


def _restyling(
    x: Tensor, scale: Tensor, noise: Tensor | None, bias: Tensor | None, y: Tensor, slope: float
) -> list[k.Field]:
    """The fields of the struct in `cuda/restyle.cuh`."""
    smalls = checked_smalls(x, scale, noise, None if bias is None else bias.flatten())
    return [k.channels_last(x), *smalls, y, sample_stride(noise), float(slope)]
