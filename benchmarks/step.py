"""One training step of the paper's full method: ours beside GANSketching's, in one run.

Both sides have the same architectures and batch, PhotoSketch as F, and random weights.
"""

import contextlib
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import torch
import torch.utils.cpp_extension

from benchmarks.sides import ON_GPU, Side, matmul_rate, prepared, rate_cells, take_turns
from benchmarks.timing import in_ms, machine, print_row, random_model
from sketch_plugin import hookimpl
from sketch_plugin.devices import best_device
from sketch_plugin.plugins import load_plugins
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.preparation import assemble, choose_extractor, make_method
from torch_utils_ext.pickles import Snapshot

Step = Callable[[int], object]
_R1_INTERVAL = 16


def peer_step(checkout: Path, size: int, batch: int, photosketch: Path) -> Step:
    """Also writes the random PhotoSketch weights that both sides use."""
    device = best_device()
    sys.path.insert(0, str(checkout))
    # Its import asks for CUDA extensions even on a CPU, where it never calls them.
    unused = patch("torch.utils.cpp_extension.load")
    with unused if device.type == "cpu" else contextlib.nullcontext():
        from options import get_opt
        from training.gan_trainer import GANTrainer
        from training.networks.pix2pix import ResnetGenerator

    torch.save(ResnetGenerator(3, 1, n_blocks=9).state_dict(), photosketch)
    flags = f"train --size {size} --batch {batch} --l_image 0.7 --diffaug_policy translation"
    flags += " --dataroot_sketch - --dataroot_image -" + " --use_cpu" * (device.type == "cpu")
    with patch.object(sys, "argv", [*flags.split(), "--photosketch_path", str(photosketch)]):
        options, _ = get_opt()
    options.isTrain = True
    with contextlib.chdir(photosketch.parent):  # It writes a cache folder where it stands.
        trainer = GANTrainer(options)
    images = torch.rand(batch, 3, size, size, device=device) * 2 - 1
    return lambda index: trainer.train_one_step(
        {"sketch": images[:, :1].clone(), "image": images.clone()}, index
    )


def our_step(
    size: int, batch: int, photosketch: Path, source: Snapshot | None = None, **options: object
) -> Step:
    class RandomPhotos:
        @hookimpl
        def sketchgan_photos(self, shape: tuple[int, int, int]) -> list[tuple[np.ndarray, ...]]:
            pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
            return [(pixels, np.zeros(0, np.float32))]

    hook = load_plugins([RandomPhotos()]).hook
    source = source or random_model(size)
    config = TrainConfig(batch=batch, sketch_method="paper", **options)
    sketches = torch.randint(256, (batch, 1, size, size), dtype=torch.uint8)
    extractor = choose_extractor(str(photosketch), hook)
    run = assemble(config, hook, source, source.generator(), sketches, extractor)
    method = make_method(run)

    def step(index: int) -> None:
        run.seed_step(index)
        # Ours leaves TF32 off, as the host does. GANSketching has torch's default, which is on.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=config.allow_tf32):
            method.step(index)

    return step


def compare(checkout: Path, size: int, batch: int, rounds: int, variants: bool) -> None:
    def with_and_without_r1(build: Callable[..., Step], *given: object, **options: object) -> Side:
        return prepared(
            lambda: [partial(step, i) for step in [build(*given, **options)] for i in (1, 0)]
        )

    with tempfile.TemporaryDirectory() as folder:
        given = size, batch, Path(folder) / "photosketch.pth"
        ours = {"ours": {"data": folder}}
        if variants:
            ours["ours, no --data"] = {}
            ours["ours, --fp32=1"] = {"data": folder, "fp32": True}
        if variants and ON_GPU:
            ours["ours, no graphs"] = {"data": folder, "sketch_graphs": False}
        sides = {"GANSketching": with_and_without_r1(peer_step, checkout.resolve(), *given)}
        sides.update({name: with_and_without_r1(our_step, *given, **ours[name]) for name in ours})
    take_turns(sides, rounds, repeats=2 if ON_GPU else 1)
    peer = _amortised(sides["GANSketching"].median(0), sides["GANSketching"].median(1))
    for name, side in sides.items():
        time = _amortised(side.median(0), side.median(1))
        times = [*(in_ms(each) for each in zip(*side.times, strict=True)), f"{1000 * time:.1f}"]
        rates = rate_cells(_amortised(*side.flop), time)
        print_row(size, batch, name, *times, f"{side.gigabytes:.2f}", *rates, f"{peer / time:.1f}x")


def _amortised(plain: float, with_r1: float) -> float:
    return plain + (with_r1 - plain) / _R1_INTERVAL


@click.command(help=__doc__)
@click.argument("gansketching", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--case", "cases", type=(int, int), multiple=True, default=[(64, 4)], help="Size and batch."
)
@click.option("--rounds", default=3, show_default=True)
@click.option("--variants", is_flag=True, help="Other settings of ours too, in the first case.")
def main(
    gansketching: Path, cases: tuple[tuple[int, int], ...], rounds: int, variants: bool
) -> None:
    torch.backends.cudnn.benchmark = True
    click.echo(f"\nTraining step; {machine()}; {rounds} rounds")
    click.echo(f"A matrix product reaches {matmul_rate() / 1e12:.3g} TFLOP/s.\n")
    times = "Step, ms", "With R1, ms", "Amortised, ms"
    print_row("Px", "Batch", "Side", *times, "GB", "TFLOP/s", "Of matmul", "Speed", header=True)
    for case in cases:
        compare(gansketching, *case, rounds, variants and case == cases[0])


if __name__ == "__main__":
    main()
