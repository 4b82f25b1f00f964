"""What every photo-to-sketch extractor offers, and how one is registered."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import UserError

Weights = Mapping[str, Tensor]


class Extractor(torch.nn.Module, ABC):
    """A frozen, differentiable map from photos to line drawings. Subclasses supply `draw`."""

    max_size = 256
    """Larger photos are drawn at this size, and the drawing is enlarged."""

    drawn_width_px: float
    """The width of the strokes that `draw` makes."""

    @abstractmethod
    def draw(self, photos: Tensor) -> Tensor:
        """Like `forward`, for RGB photos no larger than `max_size`."""

    def forward(self, photos: Tensor) -> Tensor:
        """Photos [N, 1 or 3, S, S] in about [-1, 1] to float32 [N, 1, S, S]: ink -1, paper +1."""
        zoom = photos.shape[-1] // self.max_size
        if zoom <= 1:
            return self.draw(photos.expand(-1, 3, -1, -1))
        sketches = self.draw(F.avg_pool2d(photos, zoom).expand(-1, 3, -1, -1))
        with no_autocast(photos):
            enlarged = F.interpolate(sketches, scale_factor=zoom, mode="bilinear")
        # Enlarging smears a stroke's rim over `zoom` pixels, and that blur alone would let a
        # discriminator tell these drawings from the user's.
        return F.hardtanh(enlarged * zoom)

    def in_precision(self, precision: torch.dtype, photos: Tensor) -> Tensor:
        """`forward` at its fastest: channels-last, and under autocast if that is bfloat16."""
        with torch.autocast(photos.device.type, torch.bfloat16, precision == torch.bfloat16):
            return self(photos.contiguous(memory_format=torch.channels_last))

    def stroke_width_px(self, size: int) -> float:
        """The width of the strokes in this extractor's drawing of a photo of that size."""
        return self.drawn_width_px * max(1, size / self.max_size)


@dataclass(frozen=True)
class ExtractorSpec:
    """One choice for `--sketch-extractor`, as returned by the `sketchgan_extractors` hook."""

    name: str

    from_name: Callable[[], Extractor]
    """Builds it with no file, or raises a `UserError` that says where to get one."""

    from_weights: Callable[[Weights], Extractor] | None = None
    """Builds it from a checkpoint. A missing or misshapen tensor is a `UserError`."""

    signature_keys: frozenset[str] = frozenset()
    """A checkpoint with all these keys is taken to be this extractor's."""


def no_autocast(like: Tensor) -> torch.autocast:
    """Suspends the caller's autocast on that tensor's device."""
    return torch.autocast(like.device.type, enabled=False)


def copy_weights(layers: Mapping[str, torch.nn.Module], weights: Weights) -> None:
    """Fills each layer's parameters from the checkpoint's tensors under that layer's key."""
    for prefix, layer in layers.items():
        for key, parameter in layer.named_parameters(prefix):
            if key not in weights or weights[key].shape != parameter.shape:
                raise UserError(
                    f"has no tensor {key} of shape {list(parameter.shape)}; "
                    "pass the checkpoint that the authors published"
                )
            parameter.requires_grad_(False).copy_(weights[key])
