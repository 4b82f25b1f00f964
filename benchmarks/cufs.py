"""The matcher alone on real photos: where each CUFS artist's sketch ranks its own photo."""

import tempfile
import zipfile
from pathlib import Path

import click
import torch
import torch.nn.functional as F

from sketch_plugin.extractors import load_extractor
from sketch_plugin.extractors.builtin import BUILTIN_SPECS
from sketch_plugin.matching.descriptors import MATCHER_NAME, Describer
from sketch_plugin.matching.index import Index
from sketch_plugin.matching.matcher import Matcher
from sketch_plugin.metrics import chamfer_distances
from sketch_plugin.photos import PhotoFiles
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import read_drawings, render

_SIZE, _WIDTH = 128, 102


def _squares(folder: Path) -> torch.Tensor:
    """Centred in a square, as `--sketch-placement keep` centres the sketches."""
    files = PhotoFiles(folder, (3, _SIZE, _WIDTH), labelled=False)
    photos = torch.stack([torch.tensor(files[index][0]) for index in range(len(files))])
    return F.pad(to_signed(photos), [(_SIZE - _WIDTH) // 2] * 2 + [0, 0], mode="replicate")


def _print_ranks(name: str, scores: torch.Tensor) -> None:
    ranks = (scores >= scores.diag()).sum(0).float()
    tops = " | ".join(f"{(ranks <= top).float().mean():.2f}" for top in (1, 10))
    click.echo(f"| {name} | {ranks.median():.0f} of {len(ranks)} | {tops} |")


@click.command(help=__doc__)
@click.argument("cufs_zip", type=click.Path(exists=True))
@click.option("--sketch-extractor", default="contour")
def main(cufs_zip: str, sketch_extractor: str) -> None:
    extractor, describe = load_extractor(sketch_extractor, BUILTIN_SPECS), Describer(torch.float32)
    with tempfile.TemporaryDirectory() as name, zipfile.ZipFile(cufs_zip) as archive:
        folder = Path(name)
        archive.extractall(folder)
        extracted = extractor(_squares(folder / "photos"))
        drawings = read_drawings(sorted((folder / "sketches").rglob("*.jpg")), "keep")
    pixels = render(drawings, _SIZE, extractor.stroke_width_px(_SIZE))
    sketches = to_signed(torch.from_numpy(pixels))[:, None]
    photos = describe(extracted)
    matcher = Matcher(Index(photos), describe(sketches), describe(sketches.flip(3)))
    click.echo("| Matcher | Median rank | First | In the first ten |\n|---|---|---|---|")
    _print_ranks(MATCHER_NAME, matcher.project(photos, matcher.each_sketch))
    _print_ranks("chamfer", -chamfer_distances(extracted, sketches))
    click.echo(f"\nMedian likeness: {matcher.likeness.median():.2f}")


if __name__ == "__main__":
    main()
