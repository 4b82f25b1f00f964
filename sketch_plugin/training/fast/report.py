"""Tells the user how near the model comes to what was drawn."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.matcher import Matcher
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.sampling import synthesise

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
        pictures = torch.cat(
            [synthesise(bank.generator, samples.w[i][None]).cpu() for i in nearest]
        )
        rows.append(torch.cat([sketch.expand_as(pictures[:1]), pictures]))
    path = folder / "matches.png"
    save_png(tile(rows), path)
