"""Whole commands, from a fresh process to a finished model: with empty caches, then again."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.timing import SKETCHGAN, machine, measured, write_random_model
from sketch_plugin.demo import BUNDLED_MODEL, BUNDLED_SKETCHES
from sketch_plugin.training.verdict import read_report

_API = "import json, sys, sketch_plugin; sketch_plugin.train(**json.loads(sys.argv[1]))"
_PATH = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.option(
    "--size", type=int, help="A full-width model with random weights, not the bundled one."
)
@click.option("--network", type=_PATH, help="This model, not the bundled one.")
@click.option("--sketch-data", type=_PATH, default=BUNDLED_SKETCHES, help="Default: the demo's.")
@click.option("--bank", type=int, help="--sketch-bank, if not the default.")
@click.option("--host", type=_PATH, help="Also time its train.py.")
@click.option("--repeats", default=1, help="Cached runs of each interface.")
@click.option("--every-first", is_flag=True, help="Time each interface with empty caches, not one.")
def main(
    size: int | None,
    network: Path | None,
    sketch_data: Path,
    bank: int | None,
    host: Path | None,
    repeats: int,
    every_first: bool,
) -> None:
    if size and network:
        raise click.UsageError("give --size or --network, not both")
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), network or BUNDLED_MODEL
        os.environ["SKETCHGAN_CACHE_DIR"] = str(folder / "cache")
        if size:
            model = write_random_model(folder / "random.pkl", size)
        options: dict[str, object] = {"resume": model, "sketch_data": sketch_data}
        options["outdir"] = folder / "runs"
        options.update({"sketch_bank": bank} if bank else {})
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        commands = {"sketchgan train": [*SKETCHGAN, "train", *flags]}
        commands["Python API"] = [sys.executable, "-c", _API, json.dumps(options, default=str)]
        if host:
            commands["train.py"] = [*SKETCHGAN, "run", str(host / "train.py"), *flags]

        def time(title: str, command: list[str]) -> None:
            seconds, gigabytes = measured(command)
            verdict = read_report(next(folder.glob("runs/*")))["verdict"]
            click.echo(f"| {title} | {seconds:.1f} | {gigabytes:.2f} | {verdict} |")
            shutil.rmtree(folder / "runs")

        click.echo(f"\n{f'Random weights, {size} px' if size else model.name}; {machine()}\n")
        click.echo("| Command | Seconds | Peak GB | Verdict |\n|---|---|---|---|")
        for title, command in list(commands.items())[: None if every_first else 1]:
            shutil.rmtree(folder / "cache", ignore_errors=True)
            time(f"{title}, first time", command)
        for title, command in list(commands.items()) * repeats:
            time(f"{title}, cached", command)


if __name__ == "__main__":
    main()
