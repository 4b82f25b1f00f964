"""What a stroke calls up: the model's nearest samples, and the shadow of their outlines."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors import Extractor
from sketch_plugin.matching.target import typical_likeness
from sketch_plugin.sampling import batch_size, synthesise
from sketch_plugin.studio.encoding import preview_url, shadow_url
from sketch_plugin.studio.growing_bank import GrowingBank
from sketch_plugin.studio.strokes import Sketch, to_drawing

_SHOWN, _KEPT = 16, 512
_OUTLINE_PX = 128


@dataclass(frozen=True)
class Matches:
    pictures: list[str] = field(default_factory=list)
    shadow: str | None = None
    poor: bool = False
    mirrored: bool = False


class Finder:
    def __init__(self, bank: GrowingBank, extractor: Extractor) -> None:
        self._bank, self._extractor = bank, extractor
        # One stroke seldom changes all the matches. By sample number, the latest shown last.
        self._rendered: dict[int, tuple[str, Tensor]] = {}

    def find(self, sketch: Sketch) -> Matches:
        """A blank sketch gets samples as they come."""
        if self._bank.so_far is None:
            return Matches()
        matcher, samples = self._bank.so_far
        if not sketch:
            return Matches(*self._show(samples.w, list(range(_SHOWN))))
        query = matcher.query([to_drawing(sketch)])
        best = (samples.points @ query.directions[0]).topk(_SHOWN).indices
        poor = bool(typical_likeness(query.likeness(samples.points[best])) < 0)
        return Matches(*self._show(samples.w, best.tolist()), poor, bool(query.mirrored))

    def _show(self, w: Tensor, numbers: list[int]) -> tuple[list[str], str]:
        rendered, generator = self._rendered, self._bank.generator
        if missing := [number for number in numbers if number not in rendered]:
            batches = w[missing].split(batch_size(generator))
            pictures = torch.cat([synthesise(generator, w) for w in batches])
            # Traced at one size: a small model's own outlines would be blocks on the canvas.
            resized = F.interpolate(pictures, _OUTLINE_PX, mode="bicubic", antialias=True)
            inks = (1 - self._extractor(resized)[:, 0].cpu()) / 2
            views = zip(map(preview_url, pictures.cpu()), inks, strict=True)
            rendered.update(zip(missing, views, strict=True))
        shown = {number: rendered.pop(number) for number in numbers}
        self._rendered = dict([*rendered.items(), *shown.items()][-_KEPT:])
        urls, outlines = zip(*shown.values(), strict=True)
        return list(urls), shadow_url(torch.stack(outlines).sum(0))
