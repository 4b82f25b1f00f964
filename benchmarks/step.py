"""One training step of the paper's full method: ours beside GANSketching's, in one run.

Both sides have the same architectures and batch, PhotoSketch as F, and random weights.
"""

import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import torch
import torch.utils.cpp_extension

from benchmarks.timing import in_ms, machine, seconds
from sketch_plugin import hookimpl
from sketch_plugin.devices import best_device
from sketch_plugin.plugins import load_plugins
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.preparation import assemble, choose_extractor, make_method
from torch_utils_ext.networks import Discriminator, Generator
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
    images = torch.rand(batch, 3, size, size) * 2 - 1
    return lambda index: trainer.train_one_step(
        {"sketch": images[:, :1].clone(), "image": images.clone()}, index
    )


def our_step(size: int, batch: int, photosketch: Path, **options: object) -> Step:
    class RandomPhotos:
        @hookimpl
        def sketchgan_photos(self, shape: tuple[int, int, int]) -> list[tuple[np.ndarray, ...]]:
            pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
            return [(pixels, np.zeros(0, np.float32))]

    hook = load_plugins([RandomPhotos()]).hook
    source = Snapshot.of(Generator(512, 0, 512, size, 3), Discriminator(0, size, 3))
    config = TrainConfig(batch=batch, sketch_method="paper", **options)
    sketches = torch.randint(256, (batch, 1, size, size), dtype=torch.uint8)
    extractor = choose_extractor(str(photosketch), hook)
    return make_method(assemble(config, hook, source, source.generator(), sketches, extractor)).step


def compare(checkout: Path, size: int, batch: int, rounds: int) -> None:
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder:
        photosketch = Path(folder) / "photosketch.pth"
        steps = {
            "GANSketching": peer_step(checkout.resolve(), size, batch, photosketch),
            "ours, with --data": our_step(size, batch, photosketch, data=folder),
            "ours, no --data": our_step(size, batch, photosketch),
            "ours, with --data, --fp32=1": our_step(
                size, batch, photosketch, data=folder, fp32=True
            ),
        }
    times: dict[tuple[str, int], list[float]] = {}
    # Sides take turns, so that a busy moment falls on all. Step 0 has R1; round 0 is a warm-up.
    for _ in range(rounds + 1):
        for name, step in steps.items():
            for index in (0, 1):
                times.setdefault((name, index), []).append(seconds(lambda: step(index)))  # noqa: B023
    click.echo(f"\nTraining step at {size} px, batch {batch}; {machine()}; {rounds} rounds\n")
    click.echo("| Side | Step, ms | With R1, ms | Amortised, ms | Speed |\n|---|---|---|---|---|")
    amortised = {}
    for name in steps:
        plain, with_r1 = times[name, 1][1:], times[name, 0][1:]
        cycle = (_R1_INTERVAL - 1) * statistics.median(plain) + statistics.median(with_r1)
        amortised[name] = cycle / _R1_INTERVAL
        ratio = amortised["GANSketching"] / amortised[name]
        cells = [
            name,
            in_ms(plain),
            in_ms(with_r1),
            f"{amortised[name] * 1000:.0f}",
            f"{ratio:.1f}x",
        ]
        click.echo(f"| {' | '.join(cells)} |")


@click.command(help=__doc__)
@click.argument("gansketching", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--size", default=64, show_default=True)
@click.option("--batch", default=4, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(gansketching: Path, size: int, batch: int, rounds: int) -> None:
    compare(gansketching, size, batch, rounds)


if __name__ == "__main__":
    main()
