"""Fresh processes: `--help`, and the paper's method to its first step and on, with no compiler."""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.timing import SKETCHGAN, in_ms, machine, measured, print_row, write_random_model
from sketch_plugin.demo import BUNDLED_SKETCHES


@click.command(help=__doc__)
@click.option("--size", default=64, show_default=True)
@click.option("--steps", default=3, show_default=True)
@click.option("--host", type=click.Path(exists=True, path_type=Path), help="Also its train.py.")
def main(size: int, steps: int, host: Path | None) -> None:
    click.echo(f"\nRandom weights, {size} px, batch 4, empty caches; {machine()}\n")
    click.echo(f"--help, ms: {in_ms([measured([*SKETCHGAN, '--help'])[0] for _ in range(5)])}\n")
    commands = {"sketchgan train": [*SKETCHGAN, "train"]}
    if host:
        commands["train.py"] = [*SKETCHGAN, "run", host / "train.py"]
        commands["train.py --aug ada"] = [*commands["train.py"], "--aug=ada"]
    os.environ["PATH"] = str(Path(sys.executable).parent)
    assert not (shutil.which("c++") or shutil.which("nvcc"))
    print_row("Command", "To the first step's end, s", "Later steps, ms", "Fell back", header=True)
    with tempfile.TemporaryDirectory() as name:
        model = write_random_model(Path(name, "random.pkl"), size)
        for number, (title, command) in enumerate(commands.items()):
            folder, start = Path(name, str(number)), time.time()
            os.environ["SKETCHGAN_CACHE_DIR"] = os.environ["CUDA_CACHE_PATH"] = str(
                folder / "cache"
            )
            flags = ["--outdir", folder, "--resume", model, "--sketch-data", BUNDLED_SKETCHES]
            measured([*command, *flags, "--sketch-method=paper", f"--sketch-steps={steps}"])
            (run,) = folder.glob("00000-*")
            first, *_, last = map(json.loads, (run / "stats.jsonl").read_text().splitlines())
            log = (run / "log.txt").read_text()
            fallbacks = [part for part in ("plain PyTorch", "without a CUDA graph") if part in log]
            step_ms = last["Timing/sec_per_kimg"]["mean"] * 4
            print_row(
                title, f"{first['timestamp'] - start:.1f}", f"{step_ms:.1f}", ", ".join(fallbacks)
            )


if __name__ == "__main__":
    main()
