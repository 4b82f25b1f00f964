"""The most bytes of tensors alive at once, in a step of the paper's method and in the bank.

It runs on the CPU, and leaves out the arithmetic on large tensors, so any size takes seconds. It
counts what a GPU would hold, but for workspaces, CUDA graphs and the allocator's slack.
GANSketching goes through the autograd functions of its CUDA ops, which keep less than its CPU ones.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import click
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks.sides import ON_GPU, LiveTensors
from benchmarks.step import Step, our_step, peer_step
from benchmarks.timing import print_row, random_model
from sketch_plugin import sampling
from sketch_plugin.matching.drafts import IN_FULL, Drafts
from sketch_plugin.metrics.retrieval import default_matcher
from torch_utils_ext.kernels import launch
from torch_utils_ext.ops import FusedOps, use_ops
from torch_utils_ext.pickles import Snapshot

# Larger than anything whose values decide what runs, such as the kernels' self-checks.
_LARGE = 1 << 16


def _has_large(values: object) -> bool:
    return any(isinstance(leaf, Tensor) and leaf.numel() > _LARGE for leaf in tree_leaves(values))


def _blank(like: Tensor, device: str) -> Tensor:
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)


class _NoArithmetic(TorchDispatchMode):
    """An op on a large tensor gives results of the right shape and layout, with nothing in them."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, schema, name = kwargs or {}, func._schema, func.overloadpacket.__name__
        if func.is_view or name in ("_unsafe_view", "set_") or not _has_large(args):
            return func(*args, **kwargs)
        if schema.is_mutable:
            return kwargs.get("out", args[0]) if schema.returns else None
        shapes, options = tree_map_only(Tensor, partial(_blank, device="meta"), (args, kwargs))
        out = func(*shapes, **(options | {"device": "meta"} if "device" in options else options))
        if name.startswith("convolution") and any(map(_is_channels_last, args[:3])):
            out = tree_map_only(Tensor, _as_channels_last, out)
        return tree_map_only(Tensor, _emptied, out)


def _is_channels_last(x: object) -> bool:
    return isinstance(x, Tensor) and x.ndim == 4 and x.stride(1) == 1 and x.shape[1] > 1


def _as_channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x


def _emptied(like: Tensor) -> Tensor:
    return _blank(like, "cpu") if _has_large(like) else _blank(like, "cpu").zero_()


@contextmanager
def _without_arithmetic() -> Iterator[None]:
    def launch_if_small(name, grid, fields, *rest, real=launch.launch) -> None:
        if not _has_large(fields):
            real(name, grid, fields, *rest)

    with patch.object(launch, "launch", launch_if_small), _NoArithmetic():
        yield


def _peer_as_on_a_gpu(*given: object) -> Step:
    """Its two extensions give results of the right shape."""

    def resampled(x, taps, up, _, down, __, left, right, *___) -> Tensor:
        size = (x.shape[1] * up + left + right - len(taps)) // down + 1
        return x.new_empty(len(x), size, size, x.shape[3])

    def resample(x, taps, up=1, down=1, pad=(0, 0)) -> Tensor:
        return fir.UpFirDn2d.apply(x, taps, (up, up), (down, down), (*pad, *pad))

    def activate(x, bias=None, negative_slope=0.2, scale=2**0.5) -> Tensor:
        return act.FusedLeakyReLUFunction.apply(x, bias, negative_slope, scale)

    step = peer_step(*given)
    names = "op.upfirdn2d", "op.fused_act", "stylegan2"
    fir, act, networks = (sys.modules[f"training.networks.{name}"] for name in names)
    fir.upfirdn2d_op = SimpleNamespace(upfirdn2d=resampled)
    act.fused = SimpleNamespace(fused_bias_act=lambda x, *_: x.new_empty(x.shape))
    networks.upfirdn2d = resample
    networks.fused_leaky_relu = act.fused_leaky_relu = activate
    return step


def _step_bytes(build: Callable[[], Step]) -> list[int]:
    """Between steps, in one, and in one with R1."""
    with LiveTensors() as live:
        step = build()
    with _without_arithmetic():
        live.peak_of(partial(step, 0))  # Optimisers may make their state in the first.
        return [live.peak_of(work) for work in (lambda: None, partial(step, 1), partial(step, 0))]


def _bank_bytes(source: Snapshot) -> int:
    """At worst: with a GPU's batch, rendered in full. The matcher's small network is left out."""
    with patch.dict(sampling._PIXELS_PER_BATCH, cpu=sampling._PIXELS_PER_BATCH["cuda"]):
        with LiveTensors() as live:
            generator = use_ops(source.generator(), FusedOps(torch.bfloat16))
            drafts = Drafts(generator, default_matcher(torch.device("cpu")))
        w = torch.zeros(sampling.batch_size(generator), generator.w_dim)
        drafts.state = {"pictures/block": torch.tensor(IN_FULL)}
        with torch.no_grad(), _without_arithmetic():
            return live.peak_of(partial(drafts.pictures, w))


@click.command(help=__doc__)
@click.argument("gansketching", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--case", "cases", type=(int, int), multiple=True, default=[(256, 4)], help="Size and batch."
)
def main(gansketching: Path, cases: tuple[tuple[int, int], ...]) -> None:
    if ON_GPU:
        raise click.ClickException("hide the GPU: set CUDA_VISIBLE_DEVICES to nothing")
    columns = "Between steps, GB", "Step", "With R1", "Of GANSketching's"
    print_row("Px", "Batch", "Side", *columns, header=True)
    sources = {size: random_model(size) for size, _ in cases}
    for size, batch in cases:
        with (
            tempfile.TemporaryDirectory() as folder,
            patch("torch_utils_ext.ops.fastest_dtype", return_value=torch.bfloat16),
        ):
            given = size, batch, Path(folder) / "photosketch.pth"
            peer = _step_bytes(partial(_peer_as_on_a_gpu, gansketching.resolve(), *given))
            # The pickle is made outside the count, since it stays in main memory.
            ours = _step_bytes(partial(our_step, *given, sources[size], data=folder))
        for name, sizes in {"GANSketching": peer, "ours": ours}.items():
            cells = [f"{each / 1e9:.2f}" for each in sizes]
            print_row(size, batch, name, *cells, f"{max(sizes) / max(peer):.0%}")
    click.echo()
    for size, source in sources.items():
        click.echo(f"Rendering the bank at {size} px: {_bank_bytes(source) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
