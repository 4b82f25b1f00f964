"""The source model and a tuned one, side by side for the same seeds."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from sketch_plugin.latents.ganspace import Directions, Edit, apply_edits, compute_directions
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import batch_size, device_of, seeded_inputs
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
        inputs = seeded_inputs(self._source, _SHOWN, view.first_seed)
        edits = [Edit(*entry) for entry in enumerate(view.edits) if entry[1]]

        def styles(mapping: Mapping) -> Tensor:
            ws = mapping(*inputs)
            ws = apply_edits(ws, self._directions, edits) if edits else ws
            return mapping.w_avg.lerp(ws, view.truncation)

        source = styles(self._source.mapping)
        tuned = source.lerp(styles(_tuned_mapping(model, device_of(self._source))), view.blend)
        return {"source": self._pictures(source), "tuned": self._pictures(tuned)}

    def _pictures(self, ws: Tensor) -> list[str]:
        batches = ws.split(batch_size(self._source))
        pictures = torch.cat([self._source.synthesis(part, noise_mode="const") for part in batches])
        return [preview_url(picture) for picture in pictures.cpu()]
