"""A run's report.json: how near the tuned model comes to what was drawn."""

import json
from pathlib import Path
from typing import Any, Literal, TypedDict

from sketch_plugin.errors import UserError
from sketch_plugin.files import write_atomically

Verdict = Literal["good", "partial", "poor"]
_NAME = "report.json"


class SketchReport(TypedDict):
    name: str
    verdict: Verdict
    likeness: float
    """Of the tuned model's samples to this sketch: poor under 0, good from 1."""
    source_likeness: float
    mirrored: bool
    left_out: bool


class Report(TypedDict):
    verdict: Verdict
    likeness: float
    """The mean over the sketches that were not left out."""
    sketches: list[SketchReport]
    matcher: dict[str, Any]
    """Its name and settings, the bank's size, and where the drafts stop."""


def verdict_of(likeness: float) -> Verdict:
    return "poor" if likeness < 0 else "partial" if likeness < 1 else "good"


def write_report(report: Report, folder: Path) -> None:
    write_atomically(folder / _NAME, json.dumps(report, indent=2).encode())


def read_report(run: str | Path) -> Report:
    """From a finished run of the fast method: its directory, or the path that `train` returned."""
    path = (Path(run).parent if Path(run).is_file() else Path(run)) / _NAME
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(
            f"{path}: no such file; a finished run of the fast method has one"
        ) from None
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({error})") from error
