"""Every GPU test and speed benchmark, peers beside ours. With no GPU, a small rehearsal."""

import os
import subprocess
import sys
import time
from pathlib import Path

import click
import torch

_CHECKOUT = click.Path(exists=True, resolve_path=True)
_STAGES = ("tests", "ops", "sampling", "step", "startup", "finish", "faces")


@click.command(help=__doc__)
@click.option("--host", type=_CHECKOUT, required=True)
@click.option("--gansketching", type=_CHECKOUT, required=True)
@click.option("--only", type=click.Choice(_STAGES), multiple=True, default=_STAGES)
def main(host: str, gansketching: str, only: tuple[str, ...]) -> None:
    on_gpu = torch.cuda.is_available()
    # Each stage's command, what it adds on a GPU, and what it adds in a rehearsal.
    stages = {
        "tests": (
            ["pytest", "-q", "tests/ops", "tests/training", "tests/host/test_kernels.py"],
            "tests/test_adam.py tests/faces tests/latents tests/metrics tests/host/test_parity.py "
            "--ignore tests/ops/test_nvrtc.py",
            "-k graphs",
        ),
        "ops": (
            ["benchmarks.ops", "--host", host],
            "--size 256 --batch 32",
            "--size 8 --no-compiled",
        ),
        "sampling": (
            ["benchmarks.sampling", host],
            "--size 256 --size 512 --size 1024",
            "--size 8 --rounds 1",
        ),
        "step": (
            ["benchmarks.step", gansketching, "--variants"],
            "--case 256 4 --case 256 1 --case 1024 1 --rounds 5",
            "--case 16 1 --rounds 1",
        ),
        "startup": (["benchmarks.startup", "--host", host], "--size 256 --steps 400", "--size 8"),
        "finish": (["benchmarks.finish"], "--size 256", "--size 16 --bank 256"),
        "faces": (["benchmarks.faces.speed"], "", "--largest 64"),
    }
    outcomes = {}
    for name in only:
        start, (command, real, rehearsed) = time.monotonic(), stages[name]
        arguments = [*command, *(real if on_gpu else rehearsed).split()]
        environment = {**os.environ, "SKETCHGAN_TEST_HOST": host}
        done = subprocess.run(
            [sys.executable, "-m", *arguments], cwd=Path(__file__).parents[1], env=environment
        )
        outcomes[name] = done.returncode, time.monotonic() - start
    click.echo("\nOn the GPU" if on_gpu else "\nRehearsed on the CPU")
    for name, (status, seconds) in outcomes.items():
        click.echo(f"{name}: {'failed' if status else 'passed'}, {seconds:.0f} s")
    sys.exit(any(status for status, _ in outcomes.values()))


if __name__ == "__main__":
    main()
