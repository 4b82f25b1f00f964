"""Whether a latent keeps its look when the model changes."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _look(pictures: Tensor) -> dict[str, Tensor]:
    """Each is [N, K], and is taken over the lit pixels so that it does not measure an area."""
    pictures = (pictures.clamp(-1, 1) + 1) / 2
    grey = pictures.mean(1, keepdim=True)
    lit = (grey > 0.1).float() + 1e-6
    detail = (grey - F.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)).abs()
    maps = {"brightness": grey, "colour": pictures - grey, "texture": detail / (grey + 0.1)}
    return {name: (values * lit).sum([2, 3]) / lit.sum([2, 3]) for name, values in maps.items()}


def look_kept(before: Tensor, after: Tensor) -> dict[str, float]:
    """Correlations over pairs of pictures [N, C, H, W] from the same latents; 1 is fully kept."""
    kept = {}
    for (name, old), new in zip(_look(before).items(), _look(after).values(), strict=True):
        old, new = (old - old.mean(0)).flatten(), (new - new.mean(0)).flatten()
        kept[name] = torch.cosine_similarity(old, new, 0).item()
    return kept
