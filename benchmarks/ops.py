"""Each fused op beside its twin, forward plus backward, channels-last."""

import statistics

import click
import torch

from benchmarks.timing import in_ms, machine, seconds
from sketch_plugin.devices import best_device
from torch_utils_ext.networks import Ops
from torch_utils_ext.ops import fastest_dtype
from torch_utils_ext.ops.selfcheck import FUSED


def row(label: str, op: str, x: torch.Tensor, arguments: tuple[object, ...]) -> str:
    inputs = [t for t in (x, *arguments) if isinstance(t, torch.Tensor) and t.requires_grad]
    dy = torch.randn_like(FUSED[op](x, *arguments))

    def times(function) -> list[float]:
        def work() -> None:
            torch.autograd.grad(function(x, *arguments), inputs, dy)

        return [seconds(work, repeats=5) for _ in range(6)][1:]

    fused, twin = times(FUSED[op]), times(getattr(Ops(), op))
    ratio = statistics.median(twin) / statistics.median(fused)
    dtype = str(x.dtype).removeprefix("torch.")
    return f"| {label} | {dtype} | {in_ms(fused)} | {in_ms(twin)} | {ratio:.1f}x |"


@click.command(help=__doc__)
@click.option("--size", default=64, show_default=True)
def main(size: int) -> None:
    device, batch, channels = best_device(), 4, 128
    scale = torch.randn(batch, channels, device=device, requires_grad=True)
    bias = torch.randn(channels, device=device, requires_grad=True)
    noise, taps = torch.randn(batch, 1, size, size, device=device), torch.rand(4, 4, device=device)
    click.echo(f"\nOps on {batch} x {channels} x {size} x {size}; {machine()}\n")
    click.echo("| Op | Type | Fused, ms | Twin, ms | Speed |\n|---|---|---|---|---|")
    for dtype in dict.fromkeys([torch.float32, fastest_dtype(device)]):
        x = torch.randn(batch, channels, size, size, device=device)
        x = x.to(dtype, memory_format=torch.channels_last).requires_grad_()
        click.echo(row("modulate", "modulate", x, (scale,)))
        click.echo(row("bias_act", "bias_act", x, (scale, noise, bias, 0.2, 1.4, 256.0)))
        for label, how in {"blur": (1, 1, 2), "up": (2, 1, 2), "down": (1, 2, 1)}.items():
            click.echo(row(f"fir, {label}", "fir", x, (taps, *how, 1.0)))


if __name__ == "__main__":
    main()
