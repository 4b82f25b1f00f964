"""The paper's evaluation sets: the real photos whose outlines lie nearest to the sketches."""

import csv
import json
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from PIL import Image
from torch import Tensor

from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.files import partial_path
from sketch_plugin.matching.photo_index import photo_reader
from sketch_plugin.matching.protocol import Matcher, choose_matcher
from sketch_plugin.matching.target import Target
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.metrics.reals import THREADS, Reals, refuse_inside
from sketch_plugin.metrics.targets import SketchFiles
from sketch_plugin.models import load_generator, require_grey_or_rgb, safe_precision
from sketch_plugin.pictures import labelled_sheet, save_png, to_signed
from sketch_plugin.plugins import load_plugins
from sketch_plugin.progress import progress_bar
from sketch_plugin.training.config import TrainConfig

_PAPERS_COUNT, _PAPERS_SIZE = 2500, 256
_SHOWN, _CELL_PX = 12, 96
_MATCHED_SHAPE, _FEWEST_MATCHED = (3, 128, 128), 16


@dataclass(frozen=True)
class Retrieved:
    names: list[str]
    """Of the photos kept, within their folder or zip, nearest first."""
    scores: list[float]
    """Theirs, as the sketch metric's `sketch_chamfer` or `sketch_match` would have them. The
    matcher's are in standard deviations above the mean of the photos."""
    searched: int
    preview: Path


@reported_plainly()
def retrieve(
    data: Path,
    sketches: SketchFiles,
    outdir: Path,
    count: int | None = None,
    size: int | None = None,
    model: str | Path | None = None,
    by: Literal["chamfer", "match", "matcher"] = "chamfer",
) -> Retrieved:
    """Fills `outdir`, a new folder, with the `count` photos of `data` nearest to any sketch.

    They take the size, channels and labels that `model` needs; or are RGB at `size`, by default
    256 px. `count` defaults to a tenth of the photos, and 2,500 at most. Chamfer distance is
    the paper's measure; the match forgives a doodle's wrong proportions. The matcher is the fast
    method's: it first learns from the photos, and sees past clutter.
    """
    if by not in ("chamfer", "match", "matcher"):
        raise UserError(f"--by: there is no {by!r}; choose from chamfer, match, matcher")
    outdir = outdir.resolve()
    refuse_inside("--outdir", outdir, data, sketches.path)
    if outdir.exists() and (not outdir.is_dir() or any(outdir.iterdir())):
        raise UserError(f"{outdir}: is in use; --outdir takes a new or empty folder")
    if model is not None and size is not None:
        raise UserError("--network and --size both set the size: give one")
    channels, size, classes = 3, size or _PAPERS_SIZE, 0
    if model is not None:
        generator = load_generator(model)
        channels, size, classes = generator.img_channels, generator.img_resolution, generator.c_dim
        require_grey_or_rgb(generator, model)
    device = best_device()
    closeness = sketches.closeness(size, device)
    photos = Reals(data, (channels, size, size), device, labelled=classes > 0)
    if count is None:
        count = min(max(len(photos) // 10, 1), _PAPERS_COUNT)
    if not 1 <= count <= len(photos):
        raise UserError(f"--count: {data} has {len(photos)} photos")
    if by == "matcher" and len(photos) < _FEWEST_MATCHED:
        raise UserError(
            f"--by matcher learns from the photos, and needs {_FEWEST_MATCHED} or more; "
            f"{data} has {len(photos)}"
        )
    outdir.parent.mkdir(parents=True, exist_ok=True)

    if by == "matcher":
        # At the matcher's own size, however small the set's is.
        found = _matcher_scores(Reals(data, _MATCHED_SHAPE, device), sketches)
    else:
        score = closeness.match if by == "match" else closeness.chamfer
        found = photos.read({by: lambda pictures: score(closeness.extract(pictures))})[by]
    scores, order = found.sort(stable=True, descending=by != "chamfer")
    kept = order[:count].tolist()
    names = [photos.names[index] for index in kept]
    # Beside the set: within it, every tool would take the preview for one of the photos.
    preview = outdir.with_name(f"{outdir.name}-preview.png")
    result = Retrieved(names, scores[:count].tolist(), len(photos), preview)
    _write_set(photos, kept, result, outdir)
    _write_preview(photos, kept, closeness, preview)
    return result


def default_matcher(device: torch.device) -> Matcher:
    """As a run with no options makes it."""
    make = choose_matcher(TrainConfig.sketch_matcher, load_plugins().hook)
    return make(device, safe_precision(device))


@torch.no_grad()
def _matcher_scores(photos: Reals, sketches: SketchFiles) -> Tensor:
    matcher = default_matcher(photos.device)
    points = photos.read({"points": photo_reader(matcher, len(photos), photos.pictures)})["points"]
    # A target takes its statistics from the first few thousand, and folders often go by class.
    mixed = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))
    return Target(matcher, points[mixed], sketches.drawings()).nearest_sketch(points)


def _write_set(photos: Reals, kept: Sequence[int], result: Retrieved, outdir: Path) -> None:
    """It appears whole or not at all: part of a set would give wrong figures without a sign."""
    partial = partial_path(outdir.parent)
    files = [f"{rank:06d}.png" for rank in range(len(kept))]

    def write(file: str, index: int) -> tuple[str, list[float]]:
        pixels, label = photos[index]
        Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(partial / file, compress_level=1)
        # Not a class number: the host would count only the classes that the set happens to have.
        return file, label.tolist()

    partial.mkdir()
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            written = pool.map(write, files, kept)
            labels = list(progress_bar(written, "Writing", len(kept), leave=False))
        if labels[0][1]:
            (partial / "dataset.json").write_text(json.dumps({"labels": labels}))
        with (partial / "ranking.csv").open(
            "w", encoding="utf-8", errors="replace", newline=""
        ) as file:
            rows = zip(files, result.names, result.scores, strict=True)
            csv.writer(file).writerows([("file", "source", "score"), *rows])
        if outdir.exists():
            outdir.rmdir()
        partial.rename(outdir)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@torch.no_grad()
def _write_preview(photos: Reals, kept: Sequence[int], closeness: Closeness, path: Path) -> None:
    nearest, last = (
        torch.cat(list(photos.pictures(part))) for part in (kept[:_SHOWN], kept[-_SHOWN:])
    )
    bands = {
        "Sketches": to_signed(closeness.sketches[:_SHOWN]),
        "The nearest photos": nearest,
        "Their outlines": closeness.extract(nearest),
        "The last that were kept": last,
    }
    save_png(labelled_sheet({k: v.cpu() for k, v in bands.items()}, _CELL_PX, _SHOWN), path)
