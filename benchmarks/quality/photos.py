"""The matcher alone, on real photos: no generator, and no judge but the sets' own labels."""

import tempfile
import zipfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from statistics import mean

import click
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from benchmarks.quality.caches import kept
from benchmarks.quality.tasks import as_read, draw, pen
from benchmarks.timing import print_row
from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.matching.photo_index import photo_reader
from sketch_plugin.matching.target import Target
from sketch_plugin.metrics.retrieval import default_matcher
from sketch_plugin.pictures import labelled_sheet, save_png, to_rgb, to_signed
from sketch_plugin.sketches import Drawing, read_drawings, render

# Quick, Draw! word: the folders that count as hits.
_WORDS = {"t-shirt": ("t-shirt", "polo"), "pants": ("pants", "shorts"), "shoe": ("shoes",)}
_DRAWS = {1: 12, 4: 3}
_BEST_SHARE = 0.03
_PAIRS = {"QMUL shoes": "qmul_shoes.zip", "FS2K": "fs2k_train.zip"}
_MOST_PAIRS, _MOST_QUERIES, _REHEARSED_PHOTOS = 300, 100, 64
_SIZE_PX, _CELL_PX, _COLUMNS, _BATCH = 128, 80, 12, 64

Bands = dict[str, Tensor]
Found = tuple[list[list[str]], Bands]
"""Rows of a table, and of a contact sheet."""


def _evenly(items: Sequence[str], most: int) -> list[str]:
    """Not by a whole stride, which could keep step with the halves."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _cropped(photo: Image.Image) -> np.ndarray:
    return np.asarray(ImageOps.fit(photo, (_SIZE_PX, _SIZE_PX), Image.Resampling.LANCZOS))


def _padded(photo: Image.Image) -> np.ndarray:
    """Whole and centred, as its sketch's canvas is."""
    pixels = np.asarray(ImageOps.contain(photo, (_SIZE_PX, _SIZE_PX), Image.Resampling.LANCZOS))
    # One flat colour: repeated edge pixels would make streaks, which read as lines.
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = tuple(int(level) for level in np.median(border, 0))
    return np.asarray(ImageOps.pad(Image.fromarray(pixels), (_SIZE_PX, _SIZE_PX), color=colour))


class _Gallery:
    """Learnt only if some result is not yet kept."""

    def __init__(self, archive: Path, most: int, paired: bool) -> None:
        self.archive, self._square = archive, _padded if paired else _cropped
        with zipfile.ZipFile(archive) as files:
            self.files = sorted(name for name in files.namelist() if name.endswith(".jpg"))
        photos = [name for name in self.files if not name.startswith("sketches/")]
        self.names = _evenly(photos if paired else photos[::4], most)
        self._matcher = default_matcher(best_device())

    @cached_property
    def _pictures(self) -> Tensor:
        with zipfile.ZipFile(self.archive) as files:
            pixels = [self._square(Image.open(files.open(n)).convert("RGB")) for n in self.names]
        return to_signed(torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2))

    @cached_property
    def points(self) -> Tensor:
        pictures = self._pictures
        read = photo_reader(
            self._matcher, len(pictures), lambda rows: iter(pictures[list(rows)].split(_BATCH))
        )
        return torch.cat([*map(read, pictures.split(_BATCH))])

    def target(self, drawings: Sequence[Drawing]) -> Target:
        return Target(self._matcher, self.points, drawings)

    def band(self, drawings: Sequence[Drawing], rows: Tensor) -> Tensor:
        sketches = to_signed(torch.from_numpy(render(drawings, _SIZE_PX, 2.0)))[:, None]
        return torch.cat([to_rgb(sketches), self._pictures[rows]])[:_COLUMNS]


def _precisions(gallery: _Gallery, data: Path, half: str) -> Found:
    rows, bands = [], {}
    for word, folders in _WORDS.items():
        hits = torch.tensor([name.split("/")[0] in folders for name in gallery.names]).float()
        doodles, cells = read_drawings([data / "quickdraw" / f"{word}.ndjson"]), []
        for count, draws in _DRAWS.items():
            found = []
            for turn in range(draws):
                drawings = as_read(pen(draw(doodles, half, count, turn)))
                target = gallery.target(drawings)
                best = target.scores(gallery.points).topk(round(len(hits) * _BEST_SHARE), 0).indices
                found.append(float(hits[best].mean(0) @ target.masses / target.masses.sum()))
                if turn == 0:
                    title = f"{word}, {count} doodle{'s' * (count > 1)}: {found[0]:.2f}"
                    bands[title] = gallery.band(drawings, best.flatten())
            cells.append(f"{mean(found):.2f} ({min(found):.2f} to {max(found):.2f})")
        rows.append([f"{half}: {word}", str(len(hits)), f"{hits.mean():.2f}", *cells])
    return rows, bands


def _number(name: str) -> int:
    return int(Path(name).stem.split("-")[0])


def _ranks(gallery: _Gallery, title: str, half: str) -> Found:
    places = {_number(name): place for place, name in enumerate(gallery.names)}
    names = [
        name
        for name in gallery.files
        if name.startswith("sketches/")
        and _number(name) in places
        and (_number(name) % 3 == 2) == (half == "held")
    ]
    names, drawings, own = _evenly(names, min(_MOST_QUERIES, len(places))), [], []
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(gallery.archive) as files:
        for name in names:
            try:
                drawings += read_drawings([Path(files.extract(name, folder))])
            except UserError:  # Too faint, so that it is taken for blank.
                continue
            own.append(places[_number(name)])
    scores = gallery.target(drawings).each_sketch @ gallery.points.T
    ranks = (scores >= scores[range(len(own)), own][:, None]).sum(1).float()
    row = [f"{half}: {title}", str(len(places)), str(len(own)), str(len(names) - len(own))]
    row += [f"{ranks.median():.0f}", *(f"{(ranks <= top).float().mean():.2f}" for top in (1, 10))]
    bands = {
        f"{title} {drawings[k].name}, its photo (rank {ranks[k]:.0f}), the best": gallery.band(
            [drawings[k]], torch.cat([torch.tensor([own[k]]), scores[k].argsort(descending=True)])
        )
        for k in range(0, len(own), -(-len(own) // 3))
    }
    return [[*row, f"{10 / len(places):.2f}"]], bands


def score_photos(data: Path, halves: Sequence[str], results: Path, rehearse: bool) -> None:
    sheets: dict[str, Bands] = {half: {} for half in halves}

    def show(name: str, find: Callable[[str], Found]) -> None:
        for half in halves:
            rows, bands = kept(results / f"{name}-{half}.pt", partial(find, half))
            sheets[half] |= bands
            for row in rows:
                print_row(*row)

    most = _REHEARSED_PHOTOS if rehearse else 1 << 20
    click.echo(f"\nphotos: precision among the best {_BEST_SHARE:.0%}, mean (least to most)\n")
    columns = [f"{count} doodle{'s' * (count > 1)}, {n} draws" for count, n in _DRAWS.items()]
    print_row("Doodles", "Photos", "Chance", *columns, header=True)
    clothes = _Gallery(data / "photos" / "clothing_128.zip", most, paired=False)
    show("clothes", partial(_precisions, clothes, data))

    click.echo("\nWhere a sketch ranks its own photo\n")
    columns = ["Median rank", "First", "First ten", "First ten by chance"]
    print_row("Pairs", "Photos", "Sketches", "Skipped as blank", *columns, header=True)
    for title, name in _PAIRS.items():
        pairs = _Gallery(data / "photos" / name, min(most, _MOST_PAIRS), paired=True)
        show(Path(name).stem, partial(_ranks, pairs, title))

    click.echo("\nContact sheets:")
    for half, bands in sheets.items():
        path = results / f"sheet-{half}.png"
        save_png(labelled_sheet(bands, _CELL_PX, _COLUMNS), path)
        click.echo(f"  {path}")
