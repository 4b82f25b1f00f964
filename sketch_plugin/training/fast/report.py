"""Tells the user how near the model comes to what was drawn."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.matcher import POOR_LIKENESS, Matcher
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.sampling import batch_size, synthesise

logger = logging.getLogger(__name__)

_SHOWN_SKETCHES, _NEAREST = 8, 8


@torch.no_grad()
def report_matches(
    bank: Bank, samples: Samples, matcher: Matcher, sketches: Tensor, folder: Path
) -> None:
    """Writes matches.png: a row for each of the first sketches, with its nearest samples."""
    scores = matcher.project(samples.descriptions, matcher.each_sketch[:_SHOWN_SKETCHES])
    rows = []
    for sketch, nearest in zip(
        to_signed(sketches), scores.topk(_NEAREST, 0).indices.T, strict=False
    ):
        batches = samples.w[nearest].split(batch_size(bank.generator))
        pictures = torch.cat([synthesise(bank.generator, w).cpu() for w in batches])
        rows.append(torch.cat([sketch.expand_as(pictures[:1]), pictures]))
    path = folder / "matches.png"
    save_png(tile(rows), path)
    likeness, poor = matcher.likeness.median(), int((matcher.likeness < POOR_LIKENESS).sum())
    logger.info("Likeness of the nearest samples: %.2f (poor below %.2f).", likeness, POOR_LIKENESS)
    if poor > len(sketches) / 2:
        logger.warning(
            "This model makes nothing much like %d of the %d sketches. Tuning can only move it to "
            "the nearest that it has: see %s",
            *(poor, len(sketches), path),
        )
    if turned := int(matcher.turned.sum()):
        logger.warning(
            "The model has the shape of %d of the sketches only facing the other way, and will "
            "make it so.",
            turned,
        )
