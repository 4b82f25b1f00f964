"""Erases what was on the page before the drawing: ruled lines, squares, margins and edges.

Being long and straight is not enough, since people draw such lines too. A printed line is also
much fainter than the pen, or is one of many that cross the whole page.
"""

from dataclasses import replace
from typing import Literal

import cv2
import numpy as np

from .ink import pen_contrast, ridges
from .morphology import local_max
from .straight_lines import Family, Line, find_families, needle

Surface = Literal["square canvas", "other canvas", "paper"]

_FEWEST_RULES = 8
_MOST_DRAWN_PARALLELS = 20
_FAINT = 0.6  # of the pen's contrast
_UNEVEN_PRINT = 1.35


def without_ruling(contrast: np.ndarray, page: np.ndarray, surface: Surface) -> np.ndarray:
    families = find_families(contrast, page, fewest=1 if surface == "paper" else _FEWEST_RULES)
    if not families:
        return contrast
    long_lines = [line for family in families for line in family.lines if line.is_long]
    faint = _FAINT * pen_contrast(contrast * (_paint(long_lines, contrast) == 0))
    rules = max((_rules(family.lines, faint, surface) for family in families), key=len)
    if len(rules) >= _FEWEST_RULES:
        ceilings = [_ruled_print(family, rules, faint) for family in families]
        return _erase(contrast, families, ceilings)
    edges = [_page_edges(family.lines, faint) for family in families]
    if surface == "paper" and any(edges):
        return _erase(contrast, families, [_paint(lines, contrast) for lines in edges])
    return contrast


def _rules(lines: list[Line], faint: float, surface: Surface) -> list[Line]:
    lines = [line for line in lines if line.is_long]
    if surface == "square canvas":
        return [line for line in lines if line.crosses_page and line.contrast < faint]
    if surface == "paper" and len(lines) > _MOST_DRAWN_PARALLELS:
        return lines
    return [line for line in lines if line.crosses_page or line.contrast < faint]


def _ruled_print(family: Family, rules: list[Line], faint: float) -> np.ndarray:
    contrast, length = np.median([(rule.contrast, rule.length) for rule in rules], axis=0)
    printed = [
        # A line far darker than the rules has been drawn over: erase only the print beside it.
        line if line.contrast < 2.2 * contrast else replace(line, contrast=contrast)
        for line in family.lines
        if line.contrast < faint or line.crosses_page or line.length > 0.8 * length
    ]
    # Strokes and shadows break rules into scraps, so anything straight and this faint goes too.
    return np.maximum(_paint(printed, family.profile), np.uint8(min(contrast, faint)))


def _page_edges(lines: list[Line], faint: float) -> list[Line]:
    """Folds, stray rules, and edges that show only as a line, as on a white desk."""
    return [line for line in lines if line.is_long and (line.contrast < faint or line.leaves_page)]


def _paint(lines: list[Line], like: np.ndarray) -> np.ndarray:
    """The most contrast that these lines can account for at each pixel."""
    ceiling = np.zeros_like(like)
    for line in lines:
        ceiling[line.pixels[:, 1], line.pixels[:, 0]] = min(255, int(_UNEVEN_PRINT * line.contrast))
    return local_max(ceiling, 5)


def _erase(contrast: np.ndarray, families: list[Family], ceilings: list[np.ndarray]) -> np.ndarray:
    """Ink over print is darker than either, so subtracting the print leaves the ink."""
    kept, residue = contrast, np.zeros_like(contrast)
    for family, ceiling in zip(families, ceilings, strict=True):
        printed = np.minimum(family.profile, ceiling)
        kept = cv2.subtract(kept, printed)
        residue = np.maximum(residue, local_max(printed, 3) // 2)
    kept *= kept > residue
    # Thick strokes would come out notched where the print crosses them.
    plainly_ink = ridges(contrast) & (kept > 0) & (contrast // 2 > np.max(ceilings, axis=0))
    kept = np.where(plainly_ink, contrast, kept)
    # Where the print was as dark as the ink, strokes have been cut. Rejoin the facing ends.
    bridges = [cv2.morphologyEx(kept, cv2.MORPH_CLOSE, needle(11, a)) for a in range(0, 180, 22)]
    return np.minimum(contrast, np.max(bridges, axis=0))
