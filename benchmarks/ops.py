"""Each fused op, forward and backward, beside its twin, the compiled twin and the host's chain."""

import statistics
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import click
import torch
import torch._functorch.config
from torch import Tensor

from benchmarks.host import host_modules
from benchmarks.sides import ON_GPU, copy_rate
from benchmarks.timing import in_ms, machine, print_row, seconds
from sketch_plugin.devices import best_device
from torch_utils_ext.ops import fastest_dtype
from torch_utils_ext.ops.selfcheck import FUSED, ORDERS, TWINS

_CURVE = (0.2, 1.4, 256.0)


def host_chains(host: SimpleNamespace) -> dict[str, Callable[..., Tensor]]:
    """As its `modulated_conv2d` and layers do the same."""

    def modulate(x, scale):
        return x * scale.to(x.dtype)[:, :, None, None]

    def bias_act(x, scale, noise, bias, slope, gain, clamp):
        x = host.fma.fma(x, scale.to(x.dtype)[:, :, None, None], noise.to(x.dtype))
        return host.bias_act.bias_act(x, bias.to(x.dtype), 1, "lrelu", slope, gain, clamp)

    def fir(x, taps, up, down, pad, gain):
        padding = [pad, pad - up + 1] * 2
        return host.upfirdn2d.upfirdn2d(x, taps, up, down, padding, gain=gain)

    def between(x, taps, scale, noise, bias, next_scale, *curve):
        return modulate(
            bias_act(fir(x, taps, 1, 1, 1, 4.0), scale, noise, bias, *curve), next_scale
        )

    return {op.__name__: op for op in (modulate, bias_act, fir, between)}


def passes(op: Callable[..., Tensor], arguments: tuple, order: int) -> list[list[float]]:
    """Times of the forward, then of the backward if there is one."""
    repeats = 8 if ON_GPU else 1
    with torch.set_grad_enabled(order > 0):
        y = op(*arguments)
        works = [lambda: op(*arguments)]
        if order:
            inputs = [t for t in arguments if isinstance(t, Tensor) and t.requires_grad]
            dy = torch.randn_like(y)
            works.append(lambda: torch.autograd.grad(y, inputs, dy, retain_graph=True))
        return [[seconds(work, repeats) for _ in range(6)][1:] for work in works]


@click.command(help=__doc__)
@click.option("--size", default=128, show_default=True)
@click.option("--batch", default=8, show_default=True)
@click.option("--host", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--compiled/--no-compiled", default=True, help="Also torch.compile of each twin.")
def main(size: int, batch: int, host: Path | None, compiled: bool) -> None:
    device, channels = best_device(), 128
    # The host's kernels have no bfloat16.
    dtype = torch.float16 if ON_GPU else fastest_dtype(device)
    torch._functorch.config.donated_buffer = False  # so that a backward can be repeated
    with device:
        x = torch.randn(batch, channels, size, size).to(dtype, memory_format=torch.channels_last)
        scale, bias = torch.randn(batch, channels), torch.randn(channels)
        noise, taps = torch.randn(batch, 1, size, size), torch.rand(4).outer(torch.rand(4))
    x, scale, bias = (tensor.requires_grad_() for tensor in (x, scale, bias))
    affine = scale.detach()[0], bias.detach()
    # The op, its other arguments, and the fewest passes over a tensor like x, forward and backward.
    cases = {
        "modulate": ("modulate", (scale,), (2, 3)),
        "bias_act": ("bias_act", (scale, noise, bias, *_CURVE), (2, 4)),
        "fir, blur": ("fir", (taps, 1, 1, 2, 1.0), (2, 2)),
        "fir, up": ("fir", (taps, 2, 1, 2, 4.0), (5, 5)),
        "fir, down": ("fir", (taps, 1, 2, 1, 1.0), (1.25, 1.25)),
        "between": (
            "between",
            (taps, scale, noise[..., 1:, 1:].contiguous(), bias, scale, *_CURVE),
            (2,),
        ),
        "normalise": ("normalise", (None, *affine, True, 1), (3, 5)),
    }
    chains = host_chains(host_modules(host)) if host else {}
    click.echo(f"\nOps on {tuple(x.shape)} of {dtype}; {machine()}")
    click.echo(
        f"A copy moves {copy_rate() / 1e9:.0f} GB/s. Peers in ms, the host in its best layout.\n"
    )
    print_row(
        "Op", "Pass", "Fused, ms", "Of a copy's rate", "Twin", "Compiled", "Host", header=True
    )
    for label, (op, rest, traffic) in cases.items():
        order = ORDERS.get(op, 2)
        fused = passes(FUSED[op], (x, *rest), order)
        peers = [[passes(TWINS[op], (x, *rest), order)], [], []]
        if compiled:
            peers[1] = [passes(torch.compile(TWINS[op], dynamic=False), (x, *rest), order)]
        if op in chains:
            layouts = x, x.detach().contiguous().requires_grad_()
            peers[2] = [passes(chains[op], (given, *rest), order) for given in layouts]
        for index, times in enumerate(fused):
            share = traffic[index] * x.nbytes / statistics.median(times) / copy_rate()
            medians = [[statistics.median(way[index]) for way in ways] for ways in peers]
            cells = [f"{1000 * min(ways):.2f}" if ways else "" for ways in medians]
            print_row(label, ["forward", "backward"][index], in_ms(times), f"{share:.0%}", *cells)


if __name__ == "__main__":
    main()
