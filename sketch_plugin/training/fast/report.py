"""Tells the user what was matched, and how near the tuned model comes to what was drawn."""

import logging
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.target import Target, typical_likeness
from sketch_plugin.pictures import save_png, tile, to_rgb, to_signed
from sketch_plugin.sketches import render
from sketch_plugin.training.verdict import Report, SketchReport, verdict_of, write_report
from torch_utils_ext.networks import Mapping

logger = logging.getLogger(__name__)

_SHOWN_SKETCHES, _NEAREST, _JUDGED = 8, 8, 256
_MEANINGS = {
    "good": "The samples are the kind of thing that was drawn; check the details by eye.",
    "partial": "The samples are the nearest that this model has, without some of what was drawn.",
    "poor": "This model makes nothing much like what was drawn; the samples are its nearest.",
}


def _named(target: Target, which: Tensor) -> str:
    names = [drawing.name for drawing, chosen in zip(target.drawings, which, strict=True) if chosen]
    more = len(names) - _SHOWN_SKETCHES
    return ", ".join(names[:_SHOWN_SKETCHES]) + f" and {more} more" * (more > 0)


@torch.no_grad()
def report_matches(bank: Bank, samples: Samples, target: Target, folder: Path) -> None:
    """Writes matches.png: a row for each of the first sketches, with its nearest samples."""
    nearest = (samples.points @ target.each_sketch[:_SHOWN_SKETCHES].T).topk(_NEAREST, 0).indices
    pictures = to_rgb(bank.drafts.pictures(samples.w[nearest.T.flatten()]))
    drawn = render(target.drawings[:_SHOWN_SKETCHES], pictures.shape[-1], 1.5)
    sketches = to_rgb(to_signed(torch.from_numpy(drawn))[:, None])
    rows = torch.cat([sketches[:, None], pictures.unflatten(0, (len(sketches), -1))], 1)
    save_png(tile(list(rows)), folder / "matches.png")

    left_out = target.left_out
    notes = {
        "Left out, as hardly more than a dot": left_out & target.slight,
        "Left out, as like nothing that this model makes": left_out & ~target.slight,
        "Mirrored, as the model has them facing only the other way": (
            target.query.mirrored & ~left_out & (target.reachable >= 0)
        ),
    }
    for note, which in notes.items():
        if which.any():
            logger.warning("%s: %s", note, _named(target, which))


@torch.no_grad()
def report_verdict(bank: Bank, target: Target, tuned: Mapping, matcher: str, folder: Path) -> None:
    """Judges fresh samples, not the matches that the tuning aimed at."""
    inputs = bank.inputs(_JUDGED, 4)
    before, after = (
        typical_likeness(target.query.likeness(bank.describe(mapping.w(*inputs)).points))
        for mapping in (bank.generator.mapping, tuned)
    )
    # A dot is as near to everything as to anything.
    after = torch.where(target.slight, after.clamp(max=-1), after)
    sketches = [
        SketchReport(
            name=drawing.name,
            verdict=verdict_of(likeness := round(float(after[row]), 2)),
            likeness=likeness,
            source_likeness=round(float(before[row]), 2),
            mirrored=bool(target.query.mirrored[row]),
            left_out=bool(target.left_out[row]),
        )
        for row, drawing in enumerate(target.drawings)
    ]
    likeness, settings = round(float(after[~target.left_out].mean()), 2), bank.matcher.settings
    report = Report(
        verdict=verdict_of(likeness),
        likeness=likeness,
        sketches=sketches,
        matcher={
            "name": matcher,
            "settings": settings and asdict(settings),
            "bank": bank.size,
            "drafts": bank.drafts.summary(),
        },
    )
    write_report(report, folder)

    each = [f"{sketch['name']} {sketch['verdict']}" for sketch in sketches]
    if len(each) > _SHOWN_SKETCHES:
        counts = Counter(sketch["verdict"] for sketch in sketches)
        each = [f"{count} {verdict}" for verdict, count in counts.most_common()]
    logger.info("Each sketch: %s.", ", ".join(each))
    level = logging.INFO if report["verdict"] == "good" else logging.WARNING
    logger.log(level, "Verdict: %s. %s", report["verdict"], _MEANINGS[report["verdict"]])
