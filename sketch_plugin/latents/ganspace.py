"""GANSpace (Härkönen et al., 2020): W's principal axes, each applied to a range of layers.

Tuning leaves the synthesis alone, so a source model's directions serve every model tuned from it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.latents.inputs import read_arrays
from sketch_plugin.latents.outputs import save_arrays
from sketch_plugin.sampling import device_of, seeded_inputs
from torch_utils_ext.networks import Generator

_BATCH = 4096


@dataclass(frozen=True)
class Directions:
    """Unit `components` [K, w_dim], the widest first, with W's `stdev` [K] along each."""

    components: Tensor
    stdev: Tensor
    mean: Tensor


@dataclass(frozen=True)
class Edit:
    """A move of `strength` standard deviations. `layers` is (first, last), or None for all."""

    component: int
    strength: float
    layers: tuple[int, int] | None = None


@torch.no_grad()
def compute_directions(generator: Generator, samples: int = 16 * _BATCH) -> Directions:
    """All w_dim of them, on the generator's device; the same for a model every time."""
    total = torch.zeros(generator.w_dim, dtype=torch.float64)
    products = torch.zeros(generator.w_dim, generator.w_dim, dtype=torch.float64)
    for start in range(0, samples, _BATCH):
        inputs = seeded_inputs(generator, min(_BATCH, samples - start), seed=start)
        # Nearly centred, so that float32 keeps the narrow axes.
        w = generator.mapping.w(*inputs) - generator.mapping.w_avg
        total += w.sum(0).cpu()
        products += (w.T @ w).cpu()
    mean = total / samples
    variances, axes = torch.linalg.eigh(products / samples - mean.outer(mean))
    components = axes.T.flip(0)
    # An eigenvector's sign is the solver's choice; an edit must go the same way everywhere.
    components *= components.gather(1, components.abs().argmax(1, keepdim=True)).sign()
    parts = components, variances.flip(0).clamp(min=0).sqrt(), mean + generator.mapping.w_avg.cpu()
    return Directions(*(part.float().to(device_of(generator)) for part in parts))


def apply_edits(ws: Tensor, directions: Directions, edits: Iterable[Edit]) -> Tensor:
    """A moved copy of ws [..., num_ws, w_dim]. As in the paper, truncation comes afterwards."""
    (count, width), (num_ws, w_dim) = directions.components.shape, ws.shape[-2:]
    if width != w_dim:
        raise UserError(f"The directions are for a w of {width} numbers; this model's has {w_dim}")
    ws = ws.clone()
    for edit in edits:
        first, last = edit.layers or (0, num_ws - 1)
        if not 0 <= edit.component < count:
            raise UserError(f"No component {edit.component}: they run from 0 to {count - 1}")
        if not 0 <= first <= last < num_ws:
            raise UserError(f"No layers {first}-{last}: this model's run from 0 to {num_ws - 1}")
        if not math.isfinite(edit.strength):
            raise UserError(f"An edit's strength must be a finite number, not {edit.strength}")
        step = directions.components[edit.component] * directions.stdev[edit.component]
        ws[..., first : last + 1, :] += edit.strength * step.to(ws.device)
    return ws


def read_directions(path: str | Path) -> Directions:
    """From the layout of the published `ganspace_*.npz`, on the CPU."""
    components, stdev, mean = read_arrays(path, "lat_comp", "lat_stdev", "lat_mean")
    if components.numel() != stdev.numel() * mean.numel():
        raise UserError(f"{path}: its lat_comp, lat_stdev and lat_mean do not fit one another")
    return Directions(
        components.reshape(stdev.numel(), mean.numel()), stdev.flatten(), mean.flatten()
    )


def save_directions(directions: Directions, path: str | Path) -> None:
    """In the same layout, which GANSketching's `ganspace.py` reads too."""
    components, mean = directions.components[:, None], directions.mean[None]
    save_arrays(Path(path), lat_comp=components, lat_stdev=directions.stdev, lat_mean=mean)
