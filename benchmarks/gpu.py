"""Every GPU test and speed benchmark, peers beside ours. With no GPU, a small rehearsal."""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import click
import torch

_CHECKOUT = click.Path(exists=True, resolve_path=True)
_STAGES = ("tests", "ops", "sampling", "step", "startup", "finish", "faces")
_WHEEL_STAGES = ("mobile", "mobile-finish")


@click.command(help=__doc__)
@click.option("--host", type=_CHECKOUT, required=True)
@click.option("--gansketching", type=_CHECKOUT, required=True)
@click.option("--wheel", type=_CHECKOUT, help="MobileStyleGAN's, which adds the mobile stages.")
@click.option("--sketch-data", type=_CHECKOUT, help="Faces for its fast run. Default: the demo's.")
@click.option("--only", type=click.Choice(_STAGES + _WHEEL_STAGES), multiple=True)
def main(
    host: str, gansketching: str, wheel: str | None, sketch_data: str | None, only: tuple[str, ...]
) -> None:
    if not wheel and set(only) & set(_WHEEL_STAGES):
        raise click.UsageError("the mobile stages need --wheel")
    on_gpu = torch.cuda.is_available()
    # Each stage's command, what it adds on a GPU, and what it adds in a rehearsal.
    stages = {
        "tests": (
            ["pytest", "-q", "tests/ops", "tests/training", "tests/host/test_kernels.py"],
            "tests/test_adam.py tests/faces tests/latents tests/matching tests/metrics "
            "tests/host/test_parity.py --ignore tests/ops/test_nvrtc.py",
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
    if wheel:
        sketches = ["--sketch-data", sketch_data] if sketch_data else []
        if "mobile" in only or find_spec("openvino"):
            stages["mobile"] = ["benchmarks.mobile", wheel], "", "--rounds 1"
        elif not only:
            click.echo("Leaving out the mobile stage, whose peer is missing: pip install openvino")
        stages["mobile-finish"] = (
            ["benchmarks.finish", "--network", wheel, *sketches],
            "",
            "--bank 256 --repeats 0",
        )
    outcomes = {}
    for name in only or stages:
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
