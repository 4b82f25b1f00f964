"""Tables and contact sheets of scored tasks."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import click
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from benchmarks.quality.base import SHOWN
from benchmarks.quality.scoring import Row
from benchmarks.quality.tasks import HALVES, Task
from benchmarks.timing import print_row
from sketch_plugin.pictures import labelled_sheet, save_png, to_rgb, to_signed

_COLUMNS = (
    *("hit", "spread", "frechet", "precision", "recall", "recall / ceiling", "coverage"),
    *("brightness", "colour", "texture", "person", "same sex"),
    *("drift: women", "drift: years", "drift: skin L*", "seconds", "peak GB"),
)
_ONE_DECIMAL = ("frechet", "seconds", "drift: years", "drift: skin L*")
_CELL_PX, _SKETCHES, _ROWS_A_PAGE = 112, 4, 7


def _cell(name: str, values: list[float]) -> str:
    return f"{mean(values):.{1 if name in _ONE_DECIMAL else 2}f}" if values else ""


def _with_share_of_ceiling(rows: list[Row]) -> list[Row]:
    ceilings = {r.task.title: r.scores.get("recall") for r in rows if r.method == "ceiling"}
    return [
        row._replace(scores=row.scores | {"recall / ceiling": row.scores["recall"] / ceiling})
        if (ceiling := ceilings.get(row.task.title))
        else row
        for row in rows
    ]


def print_tables(rows: list[Row]) -> None:
    rows = _with_share_of_ceiling(rows)
    columns = [name for name in _COLUMNS if any(name in row.scores for row in rows)]
    groups = defaultdict(list)
    print_row("Task", "Method", *columns, "verdict", header=True)
    for row in rows:
        cells = [_cell(name, [row.scores[name]] if name in row.scores else []) for name in columns]
        print_row(row.task.title, row.method, *cells, row.verdict)
        groups[row.task.half, row.task.kind, row.method].append(row)

    click.echo("\nMeans" + ". A drift counts by its size, whichever way" * ("spread" in columns))
    click.echo()
    print_row("Tasks", "Method", *columns, "lowest hit", "verdicts", header=True)
    for (half, kind, method), group in sorted(groups.items(), key=lambda item: item[0][:2]):
        cells = []
        for name in columns:
            values = [row.scores[name] for row in group if name in row.scores]
            cells.append(_cell(name, [*map(abs, values)] if "drift" in name else values))
        lowest = min(group, key=lambda row: row.scores["hit"])
        verdicts = Counter(row.verdict for row in group if row.verdict)
        print_row(
            f"{half}: {kind} ({len(group)})",
            method,
            *cells,
            f"{lowest.scores['hit']:.2f} ({lowest.task.name})",
            ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        )


def _band(task: Task | None, pictures: Tensor) -> Tensor:
    cells = torch.ones(_SKETCHES, 3, _CELL_PX, _CELL_PX)
    for cell, sketch in zip(cells, task.sketches if task else [], strict=False):
        square = ImageOps.pad(Image.fromarray(sketch), (_CELL_PX, _CELL_PX), color=255)
        cell[:] = to_signed(torch.from_numpy(np.array(square)))
    samples = F.interpolate(to_rgb(pictures), _CELL_PX, mode="bicubic", antialias=True)
    return torch.cat([cells, samples])


def write_sheets(rows: list[Row], folder: Path) -> list[Path]:
    """Each half has its own pages, and the source's samples head every page."""
    paths = []
    for half in HALVES:
        for stale in folder.glob(f"sheet-{half}-*.png"):
            stale.unlink()
        own = [row for row in rows if row.task.half == half]
        source = [row for row in own if row.method == "source"]
        shown = [row for row in own if row.method != "source"] or source
        for page, first in enumerate(range(0, len(shown), _ROWS_A_PAGE), 1):
            bands = {"source": _band(None, source[0].pictures)} if source else {}
            for row in shown[first : first + _ROWS_A_PAGE]:
                title = f"{row.task.title}, {row.method}: {row.scores['hit']:.2f} {row.verdict}"
                bands[title] = _band(row.task, row.pictures)
            paths.append(folder / f"sheet-{half}-{page}.png")
            save_png(labelled_sheet(bands, _CELL_PX, _SKETCHES + SHOWN), paths[-1])
    return paths
