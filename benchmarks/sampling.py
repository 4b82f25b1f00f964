"""Pictures from latents, as the bank renders them, beside the host's generator at its fastest."""

from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import click
import torch

from benchmarks.host import host_modules
from benchmarks.sides import ON_GPU, Work, prepared, rate_cells, take_turns
from benchmarks.timing import in_ms, machine, print_row
from sketch_plugin.devices import best_device
from sketch_plugin.hooks.host import kernels
from torch_utils_ext.graphs import Replayed
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, fastest_dtype, use_ops

# As in the host's own pickles. On a CPU its float16 is several times slower than float32.
_SETTINGS = {"conv_clamp": 256, "num_fp16_res": 4 * ON_GPU}


def ours(size: int, z: torch.Tensor) -> list[Work]:
    with z.device:
        generator = Generator(512, 0, 512, size, 3, None, _SETTINGS).requires_grad_(False)
    use_ops(generator, FusedOps(fastest_dtype(z.device)))
    return [partial(Replayed(lambda z: generator(z, None, noise_mode="const"), z.device), z)]


def theirs(
    host: SimpleNamespace, size: int, z: torch.Tensor, nhwc: bool, fused: bool, served: bool = False
) -> list[Work]:
    settings = {**_SETTINGS, "fp16_channels_last": nhwc}
    generator = host.networks.Generator(512, 0, 512, size, 3, synthesis_kwargs=settings)
    generator.eval().requires_grad_(False).to(z.device)
    replacements = {}
    for op in ("bias_act", "upfirdn2d") if served else ():
        with patch.object(getattr(host, op), op, getattr(getattr(host, op), op)):
            getattr(kernels, f"serve_{op}")(getattr(host, op))
            replacements[op] = getattr(getattr(host, op), op)

    def work() -> None:
        with ExitStack() as stack:
            for op, function in replacements.items():
                stack.enter_context(patch.dict(vars(getattr(host, op)), {op: function}))
            generator(z, None, noise_mode="const", fused_modconv=fused)

    return [work]


def compare(host: SimpleNamespace, size: int, batch: int, rounds: int) -> None:
    z = torch.randn(batch, 512, device=best_device())
    # The host's own rule: a grouped convolution over a batch is only ever its slower way on a GPU.
    ways = product([False, True][: 1 + ON_GPU], [False, True][: 1 + (batch == 1 or not ON_GPU)])
    tried = {way: prepared(partial(theirs, host, size, z, *way)) for way in ways}
    take_turns(tried, 2, 1)
    best = min(tried, key=lambda way: tried[way].median())
    sides = {f"host, nhwc {best[0]}, fused_modconv {best[1]}": tried.pop(best)}
    tried.clear()
    sides["host on our kernels"] = prepared(partial(theirs, host, size, z, *best, served=True))
    sides["ours"] = prepared(partial(ours, size, z))
    take_turns(sides, rounds, repeats=3 if ON_GPU else 1)
    peer = next(iter(sides.values())).median()
    for name, side in sides.items():
        times = in_ms([turn[0] for turn in side.times])
        cells = [times, f"{side.gigabytes:.2f}", *rate_cells(side.flop[0], side.median())]
        print_row(size, batch, name, *cells, f"{peer / side.median():.1f}x")


@click.command(help=__doc__)
@click.argument("host", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--size", "sizes", multiple=True, default=[256], show_default=True)
@click.option("--batch", "batches", multiple=True, default=[1, 32], show_default=True)
@click.option("--rounds", default=5, show_default=True)
def main(host: Path, sizes: tuple[int, ...], batches: tuple[int, ...], rounds: int) -> None:
    modules = host_modules(host)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    click.echo(f"\nSampling, with TF32 and cuDNN's autotuning; {machine()}; {rounds} rounds\n")
    print_row("Px", "Batch", "Side", "ms", "GB", "TFLOP/s", "Of matmul", "Speed", header=True)
    for size, batch in product(sizes, batches):
        compare(modules, size, batch, rounds)


if __name__ == "__main__":
    main()
