"""From sketch files to picture files: what the `face` commands do with a model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import BlankDrawing, UserError
from sketch_plugin.faces.finder import placed
from sketch_plugin.faces.model import FaceModel, Sliders
from sketch_plugin.faces.pairs import extracted, named_extractor, sketches_of
from sketch_plugin.faces.settings import DEFAULT_SLIDER, NEIGHBOURS, Settings
from sketch_plugin.faces.steering import Steering
from sketch_plugin.latents.inputs import Latents
from sketch_plugin.latents.outputs import save_files, save_grid, save_video
from sketch_plugin.listing import spare_inputs
from sketch_plugin.models import ready_generator
from sketch_plugin.photos import decode_photo
from sketch_plugin.sketches import Drawing, read_drawings

logger = logging.getLogger(__name__)

_AT_ONCE = 32
_VIDEOS, _FPS = (".gif", ".mp4"), 15


@dataclass(frozen=True)
class Artist:
    """A model, and how it is to read faces from files."""

    model: FaceModel
    sliders: Sliders = DEFAULT_SLIDER
    neighbours: int = NEIGHBOURS
    place: bool = True
    """Whether to move each drawing's eyes and mouth onto the model's."""
    from_photos: bool = False
    """Whether `morph` and `mix` get photos, aligned like the training set's, for sketches."""
    sketch_extractor: str = Settings.sketch_extractor

    def read(self, paths: Sequence[Path]) -> list[Drawing]:
        try:
            return read_drawings(paths, "auto" if self.place else "keep")
        except UserError as error:
            # Among many files a blank one is a slip. On its own it is a drawing not yet begun.
            cause = error.__cause__
            if not (isinstance(cause, BlankDrawing) and [cause.path] == list(paths)):
                raise
        logger.warning("%s is blank, so the face is the model's own guess.", paths[0])
        return [Drawing("blank", np.zeros((0, 2, 2), np.float32))]

    def sketches(self, drawings: Sequence[Drawing]) -> Tensor:
        if self.place:
            drawings = [placed(drawing, self.model.landmarks) for drawing in drawings]
        return self.model.render(drawings)

    def codes(self, sketches: Tensor) -> Tensor:
        return self.model.refined(sketches, self.sliders, self.neighbours)

    def draw(
        self,
        paths: Sequence[Path],
        out: Path,
        show_sketch: bool = False,
        network: str | None = None,
        seeds: Sequence[int] | None = None,
        class_idx: int | None = None,
    ) -> list[Path]:
        """A photo for each sketch, to one .png or to a folder. Returns the files written.

        Before each photo may come its sketch, as placed and over its shadow; after it, a face
        from the StyleGAN2 `network` for each of `seeds`.
        """
        drawings = self.read(paths)
        names = [drawing.name for drawing in drawings]
        _check_output(out, names, paths)
        if network is not None:
            generator = ready_generator(network)
            latents = Latents(generator, seeds, class_idx, None)
            steering = Steering(self.model, generator, named_extractor(self.sketch_extractor))

        def rows() -> Iterator[Tensor]:
            for start in range(0, len(drawings), _AT_ONCE):
                sketches = self.sketches(drawings[start : start + _AT_ONCE])
                codes = self.codes(sketches)
                columns = [self.model.synthesise(codes)]
                if show_sketch:
                    guides = self.model.shadow(sketches, self.neighbours)
                    columns.insert(0, torch.minimum(sketches, guides).expand(-1, 3, -1, -1))
                for face, row in zip(codes, torch.stack(columns, 1), strict=True):
                    chunks = latents.chunks() if network is not None else ()
                    yield _side_by_side([row, *(steering.photos(face, *some) for some in chunks)])

        return _save(rows(), names, out)

    def morph(self, paths: Sequence[Path], out: Path, frames: int = 8) -> list[Path]:
        """`frames` photos from each face towards the next, and the last face's own."""
        faces = self._faces(paths)
        if len(faces) < 2:
            raise UserError("morphing takes two faces or more")
        names = [f"frame{frame:04d}" for frame in range((len(faces) - 1) * frames + 1)]
        _check_output(out, names, paths, _VIDEOS)
        legs = (self.model.morph(first, second, frames + 1) for first, second in pairwise(faces))
        return _save((leg[1:] if at else leg for at, leg in enumerate(legs)), names, out)

    def mix(self, base: Path, donors: Mapping[str, Path], out: Path) -> list[Path]:
        """The face of `base`, with each named component from the face in another file."""
        faces = {path: self._faces([path]) for path in (base, *donors.values())}
        for path, codes in faces.items():
            if len(codes) > 1:
                raise UserError(f"{path}: holds {len(codes)} sketches, where one is wanted")
        _check_output(out, ["mix"], list(faces))
        parts = {name: faces[path][0] for name, path in donors.items()}
        return _save([self.model.mix(faces[base][0], parts)], ["mix"], out)

    def _faces(self, paths: Sequence[Path]) -> Tensor:
        if not self.from_photos:
            return self.codes(self.sketches(self.read(paths)))
        shape = (3, self.model.size, self.model.size)
        photos = np.stack([decode_photo(path.read_bytes, path, shape) for path in paths])
        strokes = extracted(torch.from_numpy(photos), named_extractor(self.sketch_extractor))
        return self.codes(sketches_of(strokes))


def _side_by_side(groups: Sequence[Tensor]) -> Tensor:
    size = max(group.shape[-1] for group in groups)
    cells = [cell for group in groups for cell in F.interpolate(group, size, mode="bicubic")]
    return torch.cat(cells, 2)[None]


def _is_folder(out: Path) -> bool:
    return out.is_dir() or not out.suffix


def _check_output(
    out: Path, names: Sequence[str], inputs: Sequence[Path], videos: Sequence[str] = ()
) -> None:
    if not _is_folder(out) and out.suffix.lower() not in (".png", *videos):
        raise UserError(f"{out}: --out takes a folder, or a {' or '.join(['.png', *videos])} file")
    targets = [out / f"{name}.png" for name in names] if _is_folder(out) else [out]
    spare_inputs(inputs, filter(Path.exists, targets), "--out")


def _save(stream: Iterable[Tensor], names: Sequence[str], out: Path) -> list[Path]:
    if _is_folder(out):
        return save_files(stream, names, out)
    if out.suffix.lower() in _VIDEOS:
        return [save_video(stream, len(names), _FPS, out)]
    return [save_grid(stream, len(names), out)]
