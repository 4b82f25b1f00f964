"""The paper's translation, and which of the host's transforms each critic gets."""

import torch
import torch.nn.functional as F
from torch import Tensor

_GROUPS = {
    "blit": ("xflip", "rotate90", "xint"),
    "geom": ("scale", "rotate", "aniso", "xfrac"),
    "color": ("brightness", "contrast", "lumaflip", "hue", "saturation"),
    "filter": ("imgfilter",),
    "noise": ("noise",),
    "cutout": ("cutout",),
}
_DEFAULT_PIPE = "bgc"
_TURNING = {"xflip", "rotate90", "rotate"}


def photo_transforms(augpipe: str | None) -> frozenset[str]:
    """A pipe's name is one group, or the initials of the first few."""
    augpipe = augpipe or _DEFAULT_PIPE
    groups = [augpipe] if augpipe in _GROUPS else list(_GROUPS)[: len(augpipe)]
    return frozenset(name for group in groups for name in _GROUPS[group])


def sketch_transforms(augpipe: str | None) -> frozenset[str]:
    """The way a drawing faces is part of what was drawn, so it is turned only on request."""
    return photo_transforms(augpipe) if augpipe else photo_transforms(None) - _TURNING


def translate(images: Tensor, reach: float) -> Tensor:
    """Shifts each image by whole pixels, up to `reach` of its size. Vacated pixels are mid-grey."""
    count, channels, size, _ = images.shape
    limit = int(size * reach + 0.5)
    starts = torch.randint(2 * limit + 1, (2, count, 1, 1, 1), device=images.device)
    steps = torch.arange(size, device=images.device)
    positions = (starts[0] + steps[:, None]) * (size + 2 * limit) + starts[1] + steps
    padded = F.pad(images, [limit] * 4).flatten(2)
    return padded.gather(2, positions.flatten(2).expand(-1, channels, -1)).view(images.shape)
