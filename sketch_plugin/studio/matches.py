"""What a stroke calls up: the model's nearest samples, and the shadow of their outlines."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors import Extractor
from sketch_plugin.matching.bank import Bank
from sketch_plugin.matching.drafts import IN_FULL
from sketch_plugin.matching.target import Target, typical_likeness
from sketch_plugin.sampling import batch_size, device_of, synthesise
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


def _pictures(bank: Bank, w: Tensor) -> Tensor:
    """Drafts, where the model has them: a large one takes seconds to render a stroke's matches."""
    if bank.drafts.state["pictures/block"] != IN_FULL:
        return bank.drafts.pictures(w).to(device_of(bank.generator))
    batches = w.split(batch_size(bank.generator))
    return torch.cat([synthesise(bank.generator, batch) for batch in batches])


class Finder:
    def __init__(self, bank: GrowingBank, extractor: Extractor) -> None:
        self._bank, self._extractor = bank, extractor
        # One stroke seldom changes all the matches. By sample number, the latest shown last.
        self._rendered: dict[int, tuple[str, Tensor]] = {}
        self._rendered_by: Bank | None = None

    def find(self, sketch: Sketch) -> Matches:
        """A blank sketch gets samples as they come."""
        if self._bank.so_far is None:
            return Matches()
        bank, samples = self._bank.so_far
        if not sketch:
            return Matches(*self._show(bank, samples.w, list(range(_SHOWN))))
        target = Target(bank.matcher, samples.points, [to_drawing(sketch)])
        best = (samples.points @ target.each_sketch[0]).topk(_SHOWN).indices
        likeness = typical_likeness(target.query.likeness(samples.points[best]))
        poor, mirrored = bool(target.slight | (likeness < 0)), bool(target.query.mirrored)
        return Matches(*self._show(bank, samples.w, best.tolist()), poor, mirrored)

    def _show(self, bank: Bank, w: Tensor, numbers: list[int]) -> tuple[list[str], str]:
        if bank is not self._rendered_by:  # Each bank fits drafts of its own.
            self._rendered, self._rendered_by = {}, bank
        rendered = self._rendered
        if missing := [number for number in numbers if number not in rendered]:
            pictures = _pictures(bank, w[missing])
            # Traced at one size: a small model's own outlines would be blocks on the canvas.
            resized = F.interpolate(pictures, _OUTLINE_PX, mode="bicubic", antialias=True)
            inks = (1 - self._extractor(resized)[:, 0].cpu()) / 2
            views = zip(map(preview_url, pictures.cpu()), inks, strict=True)
            rendered.update(zip(missing, views, strict=True))
        shown = {number: rendered.pop(number) for number in numbers}
        self._rendered = dict([*rendered.items(), *shown.items()][-_KEPT:])
        urls, outlines = zip(*shown.values(), strict=True)
        return list(urls), shadow_url(torch.stack(outlines).sum(0))
