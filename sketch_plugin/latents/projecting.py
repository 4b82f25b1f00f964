"""A real photo into the source model's Z, and out through the tuned model."""

import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.latents.descent import Projector
from sketch_plugin.latents.inputs import class_label
from sketch_plugin.latents.outputs import MAX_PIXELS, draw, save_arrays, save_files, save_sheet
from sketch_plugin.latents.sources import source_generator
from sketch_plugin.listing import spare_inputs
from sketch_plugin.models import ready_generator
from sketch_plugin.photos import PhotoFiles, decode_photo
from sketch_plugin.pictures import to_pixels, to_signed
from sketch_plugin.sampling import batch_size, for_every_layer
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, use_ops

logger = logging.getLogger(__name__)

_MOST_STEPS, _SHEET_COLUMNS = 20_000, 16
# The start of each file's name, and its title on the sheet.
_KINDS = {"target": "Photo", "proj": "In W", "projz": "In Z", "tuned": "Tuned"}


@dataclass(frozen=True)
class Projection:
    """`w_error` and `z_error` hold each photo's root-mean-square error, in grey levels."""

    sheet: Path
    projected_w: Path
    projected_z: Path
    w_error: list[float]
    z_error: list[float]


def project(
    network: str | Path,
    outdir: str | Path,
    targets: str | Path | Sequence[str | Path],
    *,
    source: str | Path | None = None,
    class_idx: int | None = None,
    num_steps: int = 400,
    seed: int = 303,
    features: str | None = None,
) -> Projection:
    """Projects photos, or folders or zips of them, into the source model.

    For each it writes `target.png`, its reconstructions `proj.png` (from w) and `projz.png` (from
    z), and `tuned.png`, which is that z through `network`. Several photos are numbered from 00.
    With no source known, it projects into `network` itself. `features` names a network of
    `sketch_plugin.metrics.features` to compare pictures in, instead of the bundled one.
    """
    if not 2 <= num_steps <= _MOST_STEPS:
        raise UserError(f"--num-steps runs from 2 to {_MOST_STEPS}")
    if not 0 <= seed < 2**32:
        raise UserError(f"--seed runs from 0 to {2**32 - 1}")
    outdir = Path(outdir)
    paths = [Path(path) for path in ([targets] if isinstance(targets, str | Path) else targets)]
    tuned = ready_generator(network)
    original = source_generator(network, tuned, source) or tuned
    photos = _read_photos(paths, tuned)
    kinds = [kind for kind in _KINDS if kind != "tuned" or original is not tuned]
    numbers = [f"{index:02d}" for index in range(len(photos))] if len(photos) > 1 else [""]
    names = {kind: [kind + number for number in numbers] for kind in kinds}
    sheet = outdir / "projection.png"
    pictures = (outdir / f"{name}.png" for kind in kinds for name in names[kind])
    spare_inputs(paths, [sheet, *pictures], "--outdir")
    label = None if class_idx is None else class_label(tuned, class_idx)
    projector = Projector(original, features)
    outdir.mkdir(parents=True, exist_ok=True)
    if original is tuned:
        logger.warning("Projecting into %s itself. If it is a tuned model, give --source.", network)

    found = projector.find(photos, num_steps, seed, label)
    ws = for_every_layer(tuned, found.w)
    result = Projection(sheet, outdir / "projected_w.npz", outdir / "projected_z.npz", [], [])
    save_arrays(result.projected_w, w=ws)
    save_arrays(result.projected_z, z=found.z, c=found.labels)

    for generator in (original, tuned):  # So that `generate` gives the same pictures.
        use_ops(generator, FusedOps(torch.float32))
    streams = {
        "target": map(to_signed, photos.split(batch_size(tuned))),
        "proj": draw(original, [ws]),
        "projz": draw(original, [original.mapping(found.z, found.labels)]),
        "tuned": draw(tuned, [tuned.mapping(found.z, found.labels)]),
    }
    errors, shown = {"proj": result.w_error, "projz": result.z_error}, []
    for kind in kinds:
        pixels = torch.cat([torch.from_numpy(to_pixels(batch)) for batch in streams[kind]])
        pixels = pixels.movedim(-1, 1)
        save_files(map(to_signed, pixels.split(batch_size(tuned))), names[kind], outdir)
        shown.append(to_signed(pixels[:_SHEET_COLUMNS]))
        errors.get(kind, []).extend(map(_rms_difference, pixels, photos))
    save_sheet(shown, [_KINDS[kind] for kind in kinds], 1, len(shown[0]), sheet)
    return result


def _rms_difference(picture: Tensor, photo: Tensor) -> float:
    return (picture.float() - photo).square().mean().sqrt().item()


def _read_photos(paths: Sequence[Path], generator: Generator) -> Tensor:
    """uint8 [N, C, S, S]: each photo's centre. All at once, so that a bad one fails early."""
    shape = (generator.img_channels, generator.img_resolution, generator.img_resolution)
    sets = {
        path: PhotoFiles(path, shape, labelled=False)
        for path in paths
        if path.is_dir() or zipfile.is_zipfile(path)
    }
    count = sum(len(sets[path]) if path in sets else 1 for path in paths)
    most = MAX_PIXELS // generator.img_resolution**2
    if not 1 <= count <= most:
        raise UserError(f"--target takes from 1 to {most} photos for this model, not {count}")
    photos = []
    for path in paths:
        if path in sets:
            photos += [sets[path][index][0] for index in range(len(sets[path]))]
        else:
            photos.append(decode_photo(path.read_bytes, path, shape))
    return torch.from_numpy(np.stack(photos))
