"""Reads a folder or zip of aligned faces: photos alone, or photos with a sketch of each."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor

from sketch_plugin.errors import BlankDrawing, UserError, blaming
from sketch_plugin.photos import PhotoFiles, decode_photo
from sketch_plugin.progress import progress_bar
from sketch_plugin.sketches import Drawing, render
from sketch_plugin.sketches.centre_lines import centre_lines
from sketch_plugin.sketches.decoding import decode
from sketch_plugin.sketches.ink import find_ink

_KINDS = ("photos", "sketches")
_TURNED_ON_SIDE = {5, 6, 7, 8}  # EXIF orientations


def trace_aligned(picture: np.ndarray) -> np.ndarray:
    """Centre lines in the picture's central square, which is how photos are cropped.

    The sketch reader would look for a page and straighten it. Here that would undo the alignment,
    and it can take a shaded portrait's face for the page and its hair for the desk.
    """
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    grey = grey if np.percentile(grey, 75) > 127 else 255 - grey
    height, width = grey.shape
    # A difference of blurs marks strokes and the rims of shaded areas, but not even hatching.
    fine, broad = (cv2.GaussianBlur(grey, (0, 0), min(height, width) / n) for n in (200, 60))
    ink = find_ink(cv2.subtract(broad, fine), 0.45)
    if not ink.any():
        raise BlankDrawing
    middle = np.array([width, height]) / 2
    return ((centre_lines(ink) - middle) / min(height, width) + 0.5).astype(np.float32)


class FaceFiles(PhotoFiles):
    """A set with a `sketches` folder has pairs: `photos/a/1.jpg` goes with `sketches/a/1.png`."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path, (3, size, size), labelled=False)
        self._size = size
        self.paired = any(_kind(name) == "sketches" for name in self._names)
        self._sketch_of = self._pairs() if self.paired else {}
        self.names = list(self._sketch_of or self._names)

    def _pairs(self) -> dict[str, str]:
        found: dict[str | None, dict[tuple[str, ...], str]] = {kind: {} for kind in _KINDS}
        for name in self._names:
            kind, parts = _kind(name), PurePosixPath(name).with_suffix("").parts
            if kind is None:
                raise UserError(f"{self._path / name}: is in neither `photos` nor `sketches`")
            key = tuple(part for part in parts if part.lower() != kind)
            if found[kind].setdefault(key, name) != name:
                raise UserError(f"{self._path / name}: has the same name as {found[kind][key]}")
        photos, sketches = found.values()
        if lone := sorted(photos.keys() ^ sketches.keys()):
            raise UserError(
                f"{self._path / (photos | sketches)[lone[0]]}: has no "
                f"{'sketch' if lone[0] in photos else 'photo'} of the same name "
                f"({len(lone)} unpaired in all)"
            )
        return {photo: sketches[key] for key, photo in photos.items()}

    def photos(self, names: Sequence[str]) -> Tensor:
        """uint8 [N, 3, S, S]."""
        return self._each(self._photo, names, "Reading photos")

    def sketches(self, names: Sequence[str], stroke_width_px: float) -> Tensor:
        """uint8 [N, 1, S, S]: those photos' sketches, redrawn as lines."""
        read = partial(self._sketch, stroke_width_px=stroke_width_px)
        return self._each(read, [self._sketch_of[name] for name in names], "Reading sketches")

    def _photo(self, name: str) -> np.ndarray:
        return decode_photo(partial(self._read, name), self._path / name, self._shape)

    def _sketch(self, name: str, stroke_width_px: float) -> np.ndarray:
        with blaming(self._path / name):
            segments = trace_aligned(decode(self._read(name)))
        return render([Drawing(name, segments)], self._size, stroke_width_px)

    def _each(self, read: Callable[[str], np.ndarray], names: Sequence[str], task: str) -> Tensor:
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            results = progress_bar(pool.map(read, names), task, len(names), leave=False)
            return torch.from_numpy(np.stack(list(results)))
        finally:
            pool.shutdown(cancel_futures=True)

    def require_one_size(self) -> None:
        """Pictures of different sizes were not aligned by one tool. Sketches may be to scale."""
        sizes = {name: self._pixel_size(name) for name in self._names}
        for names in filter(None, [self.names, list(self._sketch_of.values())]):
            usual = Counter(sizes[name] for name in names).most_common(1)[0][0]
            if odd := [name for name in names if sizes[name] != usual]:
                raise UserError(
                    "{}: is {}x{} px where most are {}x{}".format(
                        self._path / odd[0], *sizes[odd[0]], *usual
                    )
                    + f" ({len(odd)} differ in all); align and crop every face alike"
                )
        for photo, sketch in list(self._sketch_of.items())[:1]:
            if abs(np.divide(*sizes[photo]) / np.divide(*sizes[sketch]) - 1) > 0.02:
                raise UserError(f"{self._path / sketch}: has other proportions than its photo")

    def _pixel_size(self, name: str) -> tuple[int, int]:
        try:
            image = Image.open(io.BytesIO(self._read(name)))
            turned = image.getexif().get(ExifTags.Base.Orientation) in _TURNED_ON_SIDE
        except Exception as error:  # Damaged bytes, in a zip too, can raise nearly anything.
            raise UserError(f"{self._path / name}: is no readable picture") from error
        return (image.height, image.width) if turned else image.size


def _kind(name: str) -> str | None:
    folders = (part.lower() for part in reversed(PurePosixPath(name).parent.parts))
    return next((folder for folder in folders if folder in _KINDS), None)
