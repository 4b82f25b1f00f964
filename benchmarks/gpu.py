"""Every GPU test and benchmark, within eight minutes. With no GPU it rehearses them, smaller."""

import subprocess
import sys
import time
from pathlib import Path

import click
import torch

_BUDGET_S = 8 * 60


@click.command(help=__doc__)
@click.option("--gansketching", type=click.Path(exists=True), help="Adds the step benchmark.")
def main(gansketching: str | None) -> None:
    on_gpu = torch.cuda.is_available()
    size, rounds = ("256", "10") if on_gpu else ("16", "1")
    stages = {
        "kernels": ["pytest", "-q", "tests/ops", "-k", "cuda" if on_gpu else "cpu"],
        "training": ["pytest", "-q", "tests/training"],
        "ops": ["benchmarks.ops", "--size", size],
    }
    stages["finish"] = ["benchmarks.finish", "--size", size, *([] if on_gpu else ["--bank", "256"])]
    if gansketching:
        checkout = str(Path(gansketching).resolve())
        stages["step"] = ["benchmarks.step", checkout, "--size", size, "--rounds", rounds]
    deadline, failed, outcomes = time.monotonic() + _BUDGET_S, False, []
    for name, arguments in stages.items():
        start, command = time.monotonic(), [sys.executable, "-m", *arguments]
        try:
            done = subprocess.run(command, cwd=Path(__file__).parents[1], timeout=deadline - start)
            outcome = "failed" if done.returncode else "passed"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        failed |= outcome != "passed"
        outcomes.append(f"{name}: {outcome}, {time.monotonic() - start:.0f} s")
    click.echo("\n".join(["", "On the GPU" if on_gpu else "Rehearsed on the CPU", *outcomes]))
    sys.exit(failed)


if __name__ == "__main__":
    main()
