"""Reads what a face shows, by linear probes on SigLIP, and its apparent sex, age and skin tone."""

from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from skimage.color import rgb2lab
from torch import Tensor

from benchmarks.quality import face_labels, probes, siglip
from benchmarks.quality.caches import fingerprint, kept
from sketch_plugin.pictures import to_levels, to_pixels, to_signed
from sketch_plugin.sampling import seeded_inputs, synthesise
from torch_utils_ext.networks import Generator

_PENALTY = 0.3
_AGES = {
    "baby": 1,
    "child": 7,
    "teenager": 15,
    "young adult": 25,
    "middle-aged person": 48,
    "elderly person": 72,
}
_MIRRORED = {"turned-left": "turned-right", "turned-right": "turned-left"}


class Reading(NamedTuple):
    embeddings: Tensor
    margins: dict[str, Tensor]
    """Above 0 where the thing shows. Plain cases lie near 1 and -1."""
    years: Tensor
    """By prompts alone. It ranks ages fairly, but reads most adults as too young."""
    skin: Tensor
    """CIE L*, from 0 to 100. The lighting moves it too."""


@torch.no_grad()
def portraits(generator: Generator, w: Tensor) -> Tensor:
    """Full pictures, reduced to the judge's size: uint8 [N, 3, S, S]."""
    pictures = (synthesise(generator, one) for one in w.split(1))
    small = [F.interpolate(p, siglip.SIZE_PX, mode="bicubic", antialias=True) for p in pictures]
    return to_levels(torch.cat(small)).cpu()


def _cheek_lightness(pictures: Tensor) -> Tensor:
    """Between any glasses and any beard, in FFHQ's alignment."""
    size = pictures.shape[-1]
    band = pictures[..., int(0.56 * size) : int(0.64 * size), int(0.34 * size) : int(0.66 * size)]
    return torch.from_numpy(rgb2lab(to_pixels(band))[..., 0]).flatten(1).median(1).values.float()


class FaceJudge:
    def __init__(self, source: Generator, folder: Path) -> None:
        inputs = seeded_inputs(source, face_labels.COUNT, face_labels.SEED)
        self.labelled_w = source.mapping.w(*inputs)

        def labelled() -> tuple[Tensor, Tensor]:
            pictures = to_signed(portraits(source, self.labelled_w))
            return siglip.of_pictures(torch.cat([pictures, pictures.flip(3)]))

        embeddings, regions = kept(folder / f"faces-{fingerprint(source)}.pt", labelled)
        phrases = [f"a photo of the face of a {age}." for age in _AGES]
        self._ages = kept(folder / "faces-ages.pt", lambda: siglip.of_words(phrases))
        self._mean = regions.mean(0)
        self._scale = (regions - self._mean).square().sum(1).mean()
        self._examples = regions - self._mean

        kernel, labels = self._kernel(regions), face_labels.labels()
        numbers = torch.arange(face_labels.COUNT).repeat(2)
        self._probes: dict[str, tuple[Tensor, Tensor]] = {}
        self.agreement: dict[str, str] = {}
        """With the labels, by cross-validation."""
        for thing in labels:
            truth = torch.cat([labels[thing], labels[_MIRRORED.get(thing, thing)]])
            targets, known, without = truth, truth != 0, truth < 0
            if thing in _MIRRORED:
                # One end of a scale whose other end is the mirror image.
                targets = truth - truth.roll(face_labels.COUNT)
                known, without = torch.ones_like(known), targets == 0
            outputs = probes.unseen(kernel, targets, known, _PENALTY, numbers)
            # The bar is half way between the two groups, so that a rare thing is not under-read.
            yes, no = outputs[truth > 0].mean(), outputs[without].mean()
            weights = probes.ridge(kernel, targets, known, _PENALTY)
            self._probes[thing] = weights * 2 / (yes - no), (yes + no) / (yes - no)
            plain = labels[thing].nonzero()[:, 0]
            said = outputs[plain] > (yes + no) / 2
            self.agreement[thing] = probes.agreement(thing, said, truth[plain] > 0)
        self.labelled_embeddings = embeddings[: face_labels.COUNT]
        self.labelled_margins = self.margins(regions[: face_labels.COUNT])

    def _kernel(self, regions: Tensor) -> Tensor:
        return (regions - self._mean) @ self._examples.T / self._scale + 1

    def margins(self, regions: Tensor) -> dict[str, Tensor]:
        kernel = self._kernel(regions)
        return {thing: kernel @ weights - bar for thing, (weights, bar) in self._probes.items()}

    def read(self, pictures: Tensor) -> Reading:
        """`pictures` are at the judge's size, in [-1, 1]."""
        embeddings, regions = siglip.of_pictures(pictures)
        years = (embeddings @ self._ages.T).softmax(1) @ torch.tensor([*_AGES.values()]).float()
        return Reading(embeddings, self.margins(regions), years, _cheek_lightness(pictures))

    def apart_from(self, thing: str, embeddings: Tensor) -> Tensor:
        """Centred, and off the direction in which the source's faces with the thing differ."""
        source, shows = self.labelled_embeddings, self.labelled_margins[thing] > 0
        direction = F.normalize(source[shows].mean(0) - source[~shows].mean(0), dim=0)
        centred = embeddings - source.mean(0)
        return centred - (centred @ direction)[:, None] * direction
