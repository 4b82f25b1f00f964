"""Photos with a sketch of each, from any of the three sources."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.extractors import Extractor
from sketch_plugin.faces.bank import evenly_spread
from sketch_plugin.faces.layout import Layout
from sketch_plugin.faces.networks import in_batches
from sketch_plugin.faces.photo_sets import FaceFiles
from sketch_plugin.faces.settings import FEWEST_FACES, Settings
from sketch_plugin.models import ready_generator
from sketch_plugin.pictures import to_levels, to_rgb, to_signed
from sketch_plugin.plugins import load_plugins
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import batch_size, seeded_inputs, synthesise
from sketch_plugin.training.preparation import choose_extractor
from torch_utils_ext.networks import Generator

SPECK = 0.04
"""Nobody draws the marks that are shorter than this share of the frame."""
TRUNCATION = 0.8
_MOST_BYTES = 32e9
_LEAST_INK = 0.4  # of the median, in each component


@dataclass(frozen=True)
class Pairs:
    names: tuple[str, ...]
    photos: Tensor
    """uint8 [N, 3, S, S]."""
    strokes: Tensor
    """uint8 [N, 2, S, S]: each pixel's ink, and the length of its stroke; 255 spans the frame."""
    stroke_width_px: float

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, rows: Sequence[int]) -> "Pairs":
        rows = list(rows)
        names = tuple(self.names[row] for row in rows)
        return Pairs(names, self.photos[rows], self.strokes[rows], self.stroke_width_px)

    def to(self, device: torch.device) -> "Pairs":
        return replace(self, photos=self.photos.to(device), strokes=self.strokes.to(device))

    def checksum(self) -> int:
        """Of the names and the size alone, since pixels can differ between devices."""
        return zlib.crc32(repr((self.names, tuple(self.photos.shape))).encode())

    def legible(self, layout: Layout) -> "Pairs":
        """Without the faces too dark or blurred to draw, which sparse drawings would retrieve."""

        def ink(strokes: Tensor) -> Tensor:
            parts = layout.cut(sketches_of(strokes))
            return torch.stack([(1 - part).mean((1, 2, 3)) for part in parts], 1)

        amounts = in_batches(ink, self.strokes, layout.size)
        rows = (amounts > _LEAST_INK * amounts.median(0).values).all(1).nonzero()[:, 0].tolist()
        if len(rows) < FEWEST_FACES:
            raise UserError(
                f"only {len(rows)} of {len(self)} faces have strokes in every window, and "
                f"{FEWEST_FACES} are needed; check them with `sketchgan face windows`"
            )
        return self[rows]


def sketches_of(strokes: Tensor, shortest: Tensor | float = SPECK) -> Tensor:
    """float [N, 1, S, S] with ink at -1, of the strokes that are at least that long."""
    return 1 - strokes[:, :1] * (strokes[:, 1:] >= 255 * shortest) / 127.5


def strokes_of(sketches: Tensor, stroke_width_px: float) -> Tensor:
    """uint8 [N, 1, S, S], dark on white, to `Pairs.strokes`."""
    ink = (255 - sketches[:, 0]).numpy()
    lengths = np.empty_like(ink)
    for page, length in zip(ink, lengths, strict=True):
        _, labels = cv2.connectedComponents((page > 48).view(np.uint8))
        shares = np.bincount(labels.ravel(), page.ravel()) / stroke_width_px / len(page)
        shares[0] = 0
        # Grown by a pixel, so that a stroke keeps its soft rim.
        length[:] = cv2.dilate(shares.clip(max=255).astype(np.uint8)[labels], np.ones((3, 3)))
    return torch.from_numpy(np.stack([ink, lengths], 1))


def extracted(photos: Tensor, extractor: Extractor) -> Tensor:
    """uint8 photos to `Pairs.strokes`, on the CPU."""
    device, size = best_device(), photos.shape[-1]
    extractor.to(device)

    def draw(some: Tensor) -> Tensor:
        return to_levels(extractor(to_signed(some.to(device)))).cpu()

    return strokes_of(in_batches(draw, photos, size), extractor.stroke_width_px(size))


def named_extractor(choice: str) -> Extractor:
    return choose_extractor(choice, load_plugins().hook)


@torch.no_grad()
def truncated_ws(generator: Generator, z: Tensor, labels: Tensor) -> Tensor:
    return generator.mapping.w_avg.lerp(generator.mapping.w(z, labels), TRUNCATION)


@torch.no_grad()
def generated_photos(generator: Generator, ws: Tensor, size: int) -> Tensor:
    """uint8 [N, 3, size, size] on the CPU."""
    photos = []
    for w in progress_bar(ws.split(batch_size(generator)), "Sampling faces", leave=False, delay=1):
        pictures = synthesise(generator, w).float()
        pictures = F.interpolate(pictures, size, mode="bicubic", antialias=True)
        photos.append(to_levels(to_rgb(pictures)).cpu())
    return torch.cat(photos)


def _require_count(source: str, count: int, size: int) -> None:
    if count < FEWEST_FACES:
        raise UserError(f"{source}: gives {count} faces; training needs {FEWEST_FACES} or more")
    if count * 5 * size**2 > _MOST_BYTES:
        raise UserError(
            f"{source}: {count:,} faces at {size} px need over {_MOST_BYTES / 1e9:.0f} GB of "
            "memory; use fewer, or a smaller --size"
        )


def load_pairs(settings: Settings, most: int | None = None) -> Pairs:
    """All that `settings` names, or `most` of them spread through the set, on the CPU."""
    size, extractor = settings.size, named_extractor(settings.sketch_extractor)
    pen_px = extractor.stroke_width_px(size)
    if settings.network is not None:
        _require_count("--samples", settings.samples, size)
        generator = ready_generator(settings.network)
        rows = evenly_spread(range(settings.samples), most)
        ws = truncated_ws(generator, *seeded_inputs(generator, settings.samples, settings.seed))
        names = [f"sample{row:05d}" for row in rows]
        photos = generated_photos(generator, ws[rows], size)
        return Pairs(tuple(names), photos, extracted(photos, extractor), pen_px)
    files = FaceFiles(Path(str(settings.data)), size)
    _require_count(str(settings.data), len(files.names), size)
    files.require_one_size()
    names = [files.names[row] for row in evenly_spread(range(len(files.names)), most)]
    photos = files.photos(names)
    if files.paired:
        strokes = strokes_of(files.sketches(names, pen_px), pen_px)
    else:
        strokes = extracted(photos, extractor)
    return Pairs(tuple(names), photos, strokes, pen_px)
