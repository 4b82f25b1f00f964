"""The training faces' codes, and the shadow guide made from their decoded components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.faces.layout import Layout, Window
from sketch_plugin.faces.projection import blend_weights, gathered, nearest
from sketch_plugin.faces.settings import NEIGHBOURS

# A guide is soft, and at 512 px the paper's bank would need 6 GB of components.
_LARGEST_SHADOW = 128
_HEAVIEST_NEIGHBOUR = 0.5
_HAZE = 0.04  # The decoders leave this much ink on bare paper.
_USUAL_HUE = 0.6
_CLEAREST_OF, _UNDRAWN_SAY = 8, 0.1


def evenly_spread(rows: Sequence[int], most: int | None) -> list[int]:
    count = min(most or len(rows), len(rows))
    return [rows[index * len(rows) // count] for index in range(count)]


def _shadow_windows(layout: Layout) -> list[Window]:
    zoom = max(layout.size // _LARGEST_SHADOW, 1)
    return [Window(*(value // zoom for value in window)) for window in layout.windows]


def shadow_pixels(layout: Layout) -> int:
    return sum(window.side**2 for window in _shadow_windows(layout))


def packed_ink(components: Sequence[Tensor], layout: Layout) -> Tensor:
    """The decoders' five outputs as rows for `Bank.ink`."""
    pairs = zip(components, _shadow_windows(layout), strict=True)
    rows = [F.adaptive_avg_pool2d(ink.float(), window.side).flatten(1) for ink, window in pairs]
    return (torch.cat(rows, 1).clamp(0, 1) * 255).round().to(torch.uint8)


@dataclass(frozen=True)
class Bank:
    names: tuple[str, ...]
    """The training photos' paths within their set."""
    codes: Tensor
    """float32 [M, 5, code size], on the networks' device."""
    tones: Tensor
    """On that device too: each photo's `tones_of`."""
    ink: Tensor
    """uint8 [M, pixels] on the CPU: each face's five components, decoded once for all shadows."""

    def __len__(self) -> int:
        return len(self.names)

    def subset(self, rows: Sequence[int]) -> "Bank":
        rows = list(rows)
        names = tuple(self.names[row] for row in rows)
        return Bank(names, self.codes[rows], self.tones[rows], self.ink[rows])

    @cached_property
    def _oddness(self) -> Tensor:
        """[M]: the tones' squared Mahalanobis distances. Bleached and tinted photos lie far out."""
        centred = (self.tones - self.tones.mean(0)).flatten(1).cpu()
        covariance = centred.T @ centred / len(self) + 1e-4 * torch.eye(centred.shape[1])
        return (centred @ covariance.inverse() * centred).sum(1).to(self.tones.device)

    def tones_for(self, codes: Tensor) -> Tensor:
        """Mostly those of the few faces whose remainder is likest: all ten would blend to beige."""
        codes, bank = codes[:, :1], self.codes[:, :1]
        indices = nearest(codes, bank, NEIGHBOURS)
        likeness = blend_weights(codes, gathered(bank, indices)).clamp(min=1e-3).log()
        weights = (3 * likeness - self._oddness[indices] / 4).softmax(2)
        tones = torch.einsum("npk,npkchw->nchw", weights, self.tones[indices])
        # Their light is kept, but only part of their hue: some photos are black and white.
        shift = self.tones.mean(0) - tones
        return tones + _USUAL_HUE * (shift - shift.mean(1, keepdim=True))

    @cached_property
    def _clearest(self) -> Tensor:
        """Rows of the faces whose lines are most like the mean's, among those of usual colours."""
        usual = sum(rows.float().sum(0) for rows in self.ink.split(256))
        centred = (rows - rows.float().mean(1, keepdim=True) for rows in self.ink.split(256))
        likeness = torch.cat([F.normalize(rows) @ usual for rows in centred])
        likeness = likeness.to(self.codes.device)
        likeness[self._oddness > self._oddness.median()] = -torch.inf
        return likeness.topk(max(len(self) // _CLEAREST_OF, 1)).indices

    def completed(self, codes: Tensor, drawn: Tensor) -> Tensor:
        """What is not `drawn` [N, 5], from 0 to 1, comes from the clear face likest the rest.

        A blank's own neighbours are the photos too poor to leave lines.
        """
        clear = self.codes[self._clearest]
        usual, mean = clear.mean(0), self.codes.mean(0)
        # By angle: by distance, the few blandest faces would be nearest to every doodle.
        wanted = F.normalize(usual.lerp(codes, drawn[..., None]) - mean, dim=2)
        wanted = wanted * (drawn[..., None] + _UNDRAWN_SAY)
        donors = clear[
            (wanted.flatten(1) @ F.normalize(clear - mean, dim=2).flatten(1).T).argmax(1)
        ]
        return donors.lerp(codes, drawn[..., None])

    def shadow(self, codes: Tensor, layout: Layout, neighbours: int) -> Tensor:
        """Ink [N, 1, S, S] in [0, 1] on the CPU: the neighbours, each as dark as its weight."""
        indices = nearest(codes, self.codes, neighbours)
        weights = blend_weights(codes, gathered(self.codes, indices)).cpu()
        weights, indices = weights.clamp(0, _HEAVIEST_NEIGHBOUR) / 255, indices.cpu()
        windows = _shadow_windows(layout)
        spans = pairwise([0, *accumulate(window.side**2 for window in windows)])
        shadow = torch.zeros(len(codes), 1, windows[0].side, windows[0].side)
        for part, (window, (start, end)) in enumerate(zip(windows, spans, strict=True)):
            ink = weights[:, part, None] @ self.ink[:, start:end][indices[:, part]].float()
            ink = ink.unflatten(2, (window.side, window.side))
            # Windows overlap, where the darker one counts. Their borders fade, to hide the seams.
            steps = torch.arange(window.side) + 0.5
            fade = (torch.minimum(steps, steps.flip(0)) * 16 / window.side).clamp(max=1)
            ink = ink * fade * fade[:, None] if part else ink
            window.of(shadow).copy_(torch.maximum(window.of(shadow), ink))
        return F.interpolate((shadow - _HAZE).clamp(0, 1), layout.size, mode="bilinear")
