"""Converts TensorFlow-era pickles with random weights: whole commands, beside the host's."""

import statistics
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.timing import SKETCHGAN, machine, measured
from tests.formats.samples import tf_bytes, tf_discriminator, tf_generator
from torch_utils_ext.networks import Discriminator, Generator

# Pixels, `fmap_max`. The second has the shape of NVIDIA's largest, config F for faces.
_MODELS = ((32, 96), (1024, 512))


def write_tensorflow_pickle(path: Path, size: int, width: int) -> None:
    options = {"resolution": size, "fmap_max": width}
    generator = Generator(512, 0, 512, size, 3, None, {"channel_max": width})
    discriminator = tf_discriminator(Discriminator(0, size, 3, channel_max=width), **options)
    latest, average = (tf_generator(generator, **options) for _ in range(2))
    path.write_bytes(tf_bytes((latest, discriminator, average)))


@click.command(help=__doc__)
@click.option(
    "--host", type=click.Path(exists=True, path_type=Path), help="Also time its legacy.py."
)
@click.option("--repeats", default=3, help="Runs of each command, taken in turn.")
def main(host: Path | None, repeats: int) -> None:
    programs = {"sketchgan convert": [*SKETCHGAN, "convert"]}
    if host:
        programs["legacy.py"] = [sys.executable, host / "legacy.py"]
    click.echo(f"\n{machine()}; medians of {repeats}\n")
    click.echo("| File | Command | Seconds | Peak GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        source, dest = Path(name, "source.pkl"), Path(name, "dest.pkl")
        for size, width in _MODELS:
            write_tensorflow_pickle(source, size, width)
            runs: dict[str, list] = {title: [] for title in programs}
            for title, program in list(programs.items()) * repeats:
                runs[title].append(measured([*program, "--source", source, "--dest", dest]))
                dest.unlink()
            file = f"{size} px, {source.stat().st_size / 1e6:.0f} MB"
            for title, results in runs.items():
                seconds, peak = map(statistics.median, zip(*results, strict=True))
                click.echo(f"| {file} | {title} | {seconds:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
