"""How closely pictures follow a set of sketches."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.extractors import Extractor
from sketch_plugin.matching.selection import spread_sample
from sketch_plugin.metrics.chamfer import Chamfer
from sketch_plugin.metrics.strokes import stroke_maps, stroke_match
from sketch_plugin.pictures import to_signed

SCORES = ("sketch_match", "sketch_chamfer")


class Closeness:
    """Compares the extractor's drawing of each picture with the nearest sketch.

    `sketches` are uint8 [M, 1, S, S] as a run holds them. Pictures are [N, C, S, S] on `device`.
    """

    def __init__(self, sketches: Tensor, extractor: Extractor, device: torch.device) -> None:
        self.sketches, self.device = spread_sample(sketches), device
        self.extractor = extractor.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        parts = (self._reduced(to_signed(part.to(device))) for part in self.sketches.split(64))
        self._drawn = torch.cat(list(parts))
        self._chamfer = Chamfer(self._drawn)

    def _reduced(self, pictures: Tensor) -> Tensor:
        """An extractor's drawing holds no detail past this size."""
        size = min(pictures.shape[-1], self.extractor.max_size)
        return F.adaptive_avg_pool2d(pictures, size)

    def extract(self, pictures: Tensor) -> Tensor:
        return self.extractor.in_precision(torch.float32, self._reduced(pictures))

    def chamfer(self, extracted: Tensor) -> Tensor:
        """[N]: the symmetric chamfer distance, in percent of the picture's side."""
        return self._chamfer(extracted).amin(1) * (100 / extracted.shape[-1])

    def match(self, extracted: Tensor) -> Tensor:
        """[N] from 0 to 1: how much of each has a like stroke nearby in the other, the worst parts
        counting most. It forgives a hand's wrong proportions; chamfer does not.
        """
        return stroke_match(stroke_maps(extracted), self._drawn_maps)

    def __call__(self, pictures: Tensor) -> Tensor:
        """[N, 2]: both, as `SCORES` names them."""
        extracted = self.extract(pictures)
        return torch.stack([self.match(extracted), self.chamfer(extracted)], 1)

    @cached_property
    def _drawn_maps(self) -> Tensor:
        return torch.cat([*map(stroke_maps, self._drawn.split(64))])
