"""GANSpace edits as pictures: a sheet of what each direction does, and before and after."""

from collections.abc import Sequence
from pathlib import Path

import torch

from sketch_plugin.errors import UserError
from sketch_plugin.latents.ganspace import (
    Directions,
    Edit,
    apply_edits,
    compute_directions,
    read_directions,
    save_directions,
)
from sketch_plugin.latents.inputs import Latents, truncated
from sketch_plugin.latents.outputs import draw, save_files, save_sheet
from sketch_plugin.latents.sources import source_generator
from sketch_plugin.models import ready_generator
from torch_utils_ext.networks import Generator

_SHARES = (-1, -0.5, 0, 0.5, 1)


def edit(
    network: str | Path,
    outdir: str | Path,
    edits: Sequence[Edit],
    seeds: Sequence[int] | None = None,
    *,
    trunc: float = 1.0,
    class_idx: int | None = None,
    projected_z: str | Path | None = None,
    directions: str | Path | None = None,
    source: str | Path | None = None,
    fp32: bool = True,
) -> list[Path]:
    """Writes `seed0000-before.png` and `seed0000-after.png`, with all the edits added together.

    `directions` names a GANSpace .npz. Without one they are computed from the source model, or if
    none is known, from `network` itself.
    """
    generator = ready_generator(network, fp32)
    latents = Latents(generator, seeds, class_idx, projected_z)
    found = _directions(network, generator, directions, source)
    pairs = (torch.stack([ws, apply_edits(ws, found, edits)], 1) for ws in latents.ws(generator, 1))
    stream = draw(generator, (truncated(generator, ws.flatten(0, 1), trunc) for ws in pairs))
    names = [f"{name}-{when}" for name in latents.names for when in ("before", "after")]
    return save_files(stream, names, Path(outdir))


def show_directions(
    network: str | Path,
    outdir: str | Path,
    seeds: Sequence[int] | None = None,
    *,
    components: Sequence[int] = range(6),
    strength: float = 3.0,
    layers: tuple[int, int] | None = None,
    trunc: float = 1.0,
    class_idx: int | None = None,
    projected_z: str | Path | None = None,
    directions: str | Path | None = None,
    source: str | Path | None = None,
) -> Path:
    """Writes `directions.png`: for each component and seed, a row from -`strength` to `strength`.

    Directions are found as in `edit`. Computed ones are saved beside it as `directions.npz`.
    """
    if not (components := list(dict.fromkeys(components))):
        raise UserError("--components names none")
    generator = ready_generator(network)
    latents = Latents(generator, seeds, class_idx, projected_z)
    found = _directions(network, generator, directions, source)
    # Tried on no rows, so that a bad component is refused before any is drawn.
    nothing = torch.empty(0, generator.num_ws, generator.w_dim)
    apply_edits(nothing, found, [Edit(component, strength, layers) for component in components])
    rows = (
        torch.stack([apply_edits(ws, found, [Edit(k, strength * s, layers)]) for s in _SHARES], 1)
        for k in components
        for ws in latents.ws(generator, 1)
    )
    stream = draw(generator, (truncated(generator, ws.flatten(0, 1), trunc) for ws in rows))
    where = f"layers {layers[0]}-{layers[1]}" if layers else "all layers"
    titles = [f"Component {k}, {where}, from {-strength:g} to {strength:g}" for k in components]
    sheet = save_sheet(stream, titles, len(latents), len(_SHARES), Path(outdir) / "directions.png")
    if directions is None:
        save_directions(found, sheet.with_suffix(".npz"))
    return sheet


def _directions(
    network: str | Path, generator: Generator, path: str | Path | None, source: str | Path | None
) -> Directions:
    if path is not None:
        return read_directions(path)
    return compute_directions(source_generator(network, generator, source) or generator)
