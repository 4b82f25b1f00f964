"""Pictures from seeds, as the host's generate.py makes them."""

from collections.abc import Sequence
from pathlib import Path

import torch

from sketch_plugin.errors import UserError
from sketch_plugin.latents.inputs import Latents, read_latents
from sketch_plugin.latents.outputs import draw, save_files, save_grid
from sketch_plugin.latents.sources import source_generator
from sketch_plugin.models import ready_generator
from sketch_plugin.sampling import device_of


def generate(
    network: str | Path,
    outdir: str | Path,
    seeds: Sequence[int] | None = None,
    *,
    trunc: float = 1.0,
    class_idx: int | None = None,
    noise_mode: str = "const",
    projected_w: str | Path | None = None,
    projected_z: str | Path | None = None,
    grid: bool = False,
    compare: bool = False,
    source: str | Path | None = None,
    fp32: bool = True,
) -> list[Path]:
    """Writes `seed0000.png` and so on, or with `grid` one `grid.png`. Returns the paths.

    `projected_z` or `projected_w` names a projection's .npz, to draw in place of seeds. `compare`,
    or naming a `source`, puts the source model's picture for the same z on the left of each, in
    `seed0000-compared.png`. Without `fp32` it is faster, but no longer matches the host's pixels.
    """
    compare = compare or source is not None
    if projected_w is not None and (seeds is not None or projected_z is not None or compare):
        raise UserError("--projected-w cannot go with --seeds, --projected-z or --compare")
    generator = ready_generator(network, fp32)
    if projected_w is not None:
        ws = read_latents(projected_w, "w", (generator.num_ws, generator.w_dim))
        names = [f"proj{index:02d}" for index in range(len(ws))]
        stream = draw(generator, [ws.to(device_of(generator))], noise_mode)
    else:
        latents = Latents(generator, seeds, class_idx, projected_z)
        names, stream = latents.names, draw(generator, latents.ws(generator, trunc), noise_mode)
    if compare:
        original = source_generator(network, generator, source, fp32)
        if original is None:
            raise UserError(f"{network}: has no source.pkl beside it; name the model in --source")
        before = draw(original, latents.ws(original, trunc), noise_mode)
        stream = (torch.cat(pair, 3) for pair in zip(before, stream, strict=True))
    suffix = "-compared" if compare else ""
    if grid:
        return [save_grid(stream, len(names), Path(outdir) / f"grid{suffix}.png")]
    return save_files(stream, [name + suffix for name in names], Path(outdir))
