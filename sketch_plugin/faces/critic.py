"""Compares and judges photos in a pretrained network's features, with no download.

The paper's discriminator must first learn what an edge is. Small heads on features that know it
already tell a blurred face from a real one within a few hundred steps.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.resnet import CHANNELS, ResNetStart
from sketch_plugin.training.augmentation import translate

_COARSEST_PX, _FINEST_PX = 64, 256
_WIDTH, _SLOPE = 64, 0.2


def _head(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.GroupNorm(1, channels),
        *(nn.Conv2d(channels, _WIDTH, 3, 1, 1), nn.LeakyReLU(_SLOPE, True)),
        *(nn.Conv2d(_WIDTH, _WIDTH, 3, 1, 1), nn.LeakyReLU(_SLOPE, True)),
        nn.Conv2d(_WIDTH, 1, 1),
    )


class FeatureCritic(nn.Module):
    """Looks at three stages of ResNet-18, at each halving from 256 px down to 64."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.network, self._sizes = ResNetStart(), [min(size, _FINEST_PX)]
        while self._sizes[-1] > _COARSEST_PX:
            self._sizes.append(self._sizes[-1] // 2)
        self.heads = nn.ModuleList(_head(channels) for channels in CHANNELS * len(self._sizes))

    def forward(self, true: Tensor, made: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """The relative L1 distance between their features, and each head's scores for both."""
        # A random shift, or the network's stride would print a grid on the photos.
        both = translate(torch.cat([true, made.float()], 1), 2 / true.shape[-1])
        pairs: list[tuple[Tensor, Tensor]] = []
        for size in self._sizes:
            both = F.avg_pool2d(both, both.shape[-1] // size) if both.shape[-1] > size else both
            pairs += zip(self.network(both[:, :3].detach()), self.network(both[:, 3:]), strict=True)
        distances = [(fake - real).abs().mean().float() / real.mean() for real, fake in pairs]
        heads = zip(self.heads, pairs, strict=True)
        scores = [(head(real), head(fake)) for head, (real, fake) in heads]
        return torch.stack(distances).mean(), scores
