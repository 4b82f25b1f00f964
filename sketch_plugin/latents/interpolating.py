"""A video that moves from one latent to the next."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.latents.inputs import Latents, truncated
from sketch_plugin.latents.outputs import draw, save_video
from sketch_plugin.models import ready_generator

_MOST_FRAMES, _CHUNK = 1_000_000, 1024


def interpolate(
    network: str | Path,
    outdir: str | Path,
    seeds: Sequence[int] | None = None,
    *,
    trunc: float = 1.0,
    class_idx: int | None = None,
    projected_z: str | Path | None = None,
    space: str = "w",
    frames: int = 50,
    fps: float = 25,
    loop: bool = True,
    format: str = "mp4",
) -> Path:
    """Writes `interpolation.mp4` or `.gif`, with `frames` frames from each seed to the next.

    The path is a straight line in "w", or a great circle in "z". With `loop` it returns to the
    first seed.
    """
    if space not in ("w", "z"):
        raise UserError(f"--space is w or z, not {space!r}")
    generator = ready_generator(network)
    latents = Latents(generator, seeds, class_idx, projected_z)
    if len(latents) < 2:
        raise UserError("An interpolation needs two or more seeds or projected photos")
    count = len(latents) * frames if loop else (len(latents) - 1) * frames + 1
    if frames < 1 or count > _MOST_FRAMES:
        raise UserError(f"--frames must be 1 or more, and come to at most {_MOST_FRAMES} in all")
    z, labels = (torch.cat(parts) for parts in zip(*latents.chunks(), strict=True))

    def path() -> Iterator[Tensor]:
        for frame in torch.arange(count, device=z.device).split(_CHUNK):
            start, share = frame // frames, (frame % frames / frames)[:, None]
            end = (start + 1) % len(z)
            if space == "w":
                ends = (generator.mapping(z[row], labels[row]) for row in (start, end))
                ws = next(ends).lerp(next(ends), share[:, None])
            else:
                label = labels[start].lerp(labels[end], share)
                ws = generator.mapping(_slerp(z[start], z[end], share), label)
            yield truncated(generator, ws, trunc)

    return save_video(draw(generator, path()), count, fps, Path(outdir) / f"interpolation.{format}")


def _slerp(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    """Up to a scale, which the mapping ignores. sinc keeps it defined where the two are equal."""
    start, end = F.normalize(start), F.normalize(end)
    half_turns = (start * end).sum(1, keepdim=True).clamp(-1, 1).acos() / torch.pi
    rest = 1 - share
    return start * rest * (rest * half_turns).sinc() + end * share * (share * half_turns).sinc()
