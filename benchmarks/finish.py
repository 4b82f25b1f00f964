"""Whole commands, from a fresh process to a finished model: with empty caches, then again."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.timing import SKETCHGAN, machine, measured, write_random_model
from sketch_plugin.demo import BUNDLED_MODEL, BUNDLED_SKETCHES

_API = "import sys, sketch_plugin; sketch_plugin.train(**dict(zip(*[iter(sys.argv[1:])] * 2)))"


@click.command(help=__doc__)
@click.option(
    "--size", type=int, help="A full-width model with random weights, not the bundled one."
)
@click.option("--bank", type=int, help="--sketch-bank, if not the default.")
@click.option(
    "--host", type=click.Path(exists=True, path_type=Path), help="Also time its train.py."
)
@click.option("--repeats", default=1, help="Cached runs of each interface.")
def main(size: int | None, bank: int | None, host: Path | None, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), BUNDLED_MODEL
        os.environ["SKETCHGAN_CACHE_DIR"] = str(folder / "cache")
        if size:
            model = write_random_model(folder / "random.pkl", size)
        options = {"outdir": folder / "runs", "resume": model, "sketch_data": BUNDLED_SKETCHES}
        options.update({"sketch_bank": bank} if bank else {})
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        commands = {"sketchgan train": [*SKETCHGAN, "train", *flags]}
        if not size:
            pairs = [str(part) for pair in options.items() for part in pair]
            commands["Python API"] = [sys.executable, "-c", _API, *pairs]
        if host:
            commands["train.py"] = [*SKETCHGAN, "run", host / "train.py", *flags]

        def time(title: str, command: list) -> None:
            seconds, gigabytes = measured(command)
            rounds = next(folder.glob("runs/*/log.txt")).read_text().count("Few matches")
            click.echo(f"| {title} | {seconds:.1f} | {gigabytes:.2f} | {rounds} |")
            shutil.rmtree(folder / "runs")

        click.echo(f"\n{f'Random weights, {size} px' if size else 'Bundled model'}; {machine()}\n")
        click.echo("| Command | Seconds | Peak GB | Rare-shape rounds |\n|---|---|---|---|")
        time("sketchgan train, first time", commands["sketchgan train"])
        for title, command in list(commands.items()) * repeats:
            time(f"{title}, cached", command)


if __name__ == "__main__":
    main()
