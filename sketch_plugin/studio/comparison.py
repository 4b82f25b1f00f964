"""The source model and a tuned one, side by side for the same seeds."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from sketch_plugin.latents.ganspace import Directions, Edit, apply_edits, compute_directions
from sketch_plugin.latents.inputs import host_z
from sketch_plugin.latents.outputs import draw
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import device_of
from sketch_plugin.studio.encoding import preview_url
from torch_utils_ext.networks import Generator, Mapping

EDITS = 6
_SHOWN = 12

Share = Annotated[float, Field(ge=0, le=1)]


class View(BaseModel):
    first_seed: int = Field(0, ge=0, le=2**32 - _SHOWN)
    blend: Share = 1
    truncation: Share = 1
    edits: list[Annotated[float, Field(ge=-10, le=10)]] = Field([], max_length=EDITS)


@lru_cache(4)
def _tuned_mapping(model: Path, device: torch.device) -> Mapping:
    """All that tuning changes."""
    return load_generator(model).mapping.to(device)


class Comparer:
    def __init__(self, source: Generator) -> None:
        self._source = source

    @cached_property
    def _directions(self) -> Directions:
        return compute_directions(self._source)

    def compare(self, model: Path, view: View) -> dict[str, list[str]]:
        source, device = self._source, device_of(self._source)
        seeds = range(view.first_seed, view.first_seed + _SHOWN)
        z = host_z(seeds, source.z_dim).to(device)
        # A conditional model's classes take turns.
        classes = torch.tensor(seeds)[:, None] % max(source.c_dim, 1)
        labels = (classes == torch.arange(source.c_dim)).to(z)
        edits = [Edit(component, amount) for component, amount in enumerate(view.edits) if amount]

        def styles(mapping: Mapping) -> Tensor:
            ws = mapping(z, labels)
            ws = apply_edits(ws, self._directions, edits) if edits else ws
            return mapping.w_avg.lerp(ws, view.truncation)

        def previews(ws: Tensor) -> list[str]:
            return [preview_url(picture) for batch in draw(source, [ws]) for picture in batch]

        before = styles(source.mapping)
        after = before.lerp(styles(_tuned_mapping(model, device)), view.blend)
        return {"source": previews(before), "tuned": previews(after)}
