"""Several models' figures side by side: which models, and the files that show the result."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from sketch_plugin import ranks
from sketch_plugin.errors import UserError
from sketch_plugin.files import write_atomically
from sketch_plugin.metrics.evaluation import Evaluation, Result
from sketch_plugin.metrics.reals import refuse_inside
from sketch_plugin.metrics.targets import RunSketches, SketchFiles
from sketch_plugin.models import locate
from sketch_plugin.pictures import labelled_sheet, save_png

PAPER_METRICS = ("fid", "ppl", "pr")
_CELL_PX, _COLUMNS, _NAME_LENGTH = 96, 8, 64


@dataclass(frozen=True)
class Entry:
    name: str
    model: str | Path
    data: Path | None


def read_models_list(path: Path, sets: Path) -> list[Entry]:
    """GANSketching's `eval_list`: on each line a model's name, then its evaluation set's.

    NAME.pth or NAME.pkl lies beside the list. The photos are in `sets`/SET/image, or `sets`/SET.
    """
    entries = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, words in enumerate(map(str.split, lines), 1):
        if not words:
            continue
        if len(words) != 2:
            raise UserError(f"{path}, line {number}: expected a model's name and a set's name")
        name, photos = words
        models = [path.parent / f"{name}{suffix}" for suffix in (".pth", ".pkl", "")]
        folders = [sets / photos / "image", sets / photos]
        for places in (models, folders):
            if not any(place.exists() for place in places):
                raise UserError(f"{path}, line {number}: there is no {places[0]}")
        entries.append(Entry(name, *(next(filter(Path.exists, p)) for p in (models, folders))))
    if not entries:
        raise UserError(f"{path}: lists no models")
    return entries


def measure_all(
    evaluation: Evaluation,
    entries: Sequence[Entry],
    sketches: SketchFiles | None = None,
    outdir: Path | None = None,
) -> Iterator[tuple[Entry, Result]]:
    """Each entry's result as it is ready. `outdir` gets metrics.csv and metrics.png, written anew
    after each model, so that a long table that is stopped keeps its finished rows."""
    for entry in entries:
        locate(str(entry.model))
        has_sketches = bool(sketches or RunSketches.beside(entry.model))
        evaluation.chosen_metrics(entry.model, entry.data is not None, has_sketches)
        if outdir:
            refuse_inside("--outdir", outdir, entry.data, sketches.path if sketches else None)
    outdir = None if ranks.rank() else outdir
    if outdir:
        outdir.mkdir(parents=True, exist_ok=True)
    rows = []
    for entry in entries:
        rows.append((entry, evaluation.measure(entry.model, entry.data, sketches)))
        if outdir:
            write_atomically(outdir / "metrics.csv", _as_csv(rows).encode())
            save_png(_sheet(rows), outdir / "metrics.png")
        yield rows[-1]


def _as_csv(rows: Sequence[tuple[Entry, Result]]) -> str:
    records = [
        {"model": entry.name, **{figure.title: figure.value for figure in result.figures}}
        | {"data": entry.data or "", **result.conditions}
        for entry, result in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _sheet(rows: Sequence[tuple[Entry, Result]]) -> np.ndarray:
    """Each model's samples, under what they were compared with wherever that changes."""
    parts = []
    shown: dict[str, Tensor] = {}
    for entry, result in rows:
        bands = {}
        for kind in ("sketches", "photos"):
            if kind in result.pictures and not (
                kind in shown and shown[kind].equal(result.pictures[kind])
            ):
                bands[kind.title()] = shown[kind] = result.pictures[kind]
        name = entry.name if len(entry.name) <= _NAME_LENGTH else f"...{entry.name[-_NAME_LENGTH:]}"
        bands[f"Samples of {name}"] = result.pictures["samples"]
        parts.append(labelled_sheet(bands, _CELL_PX, _COLUMNS))
    return np.concatenate(parts)
