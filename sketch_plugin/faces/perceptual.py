"""A perceptual loss that needs no download, in place of the VGG term of pix2pixHD."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.matching.resnet import ResNetStart
from sketch_plugin.training.augmentation import translate

_COARSEST_PX = 64


class PerceptualLoss(nn.Module):
    """The relative L1 distance in ResNet-18's first stage, at each halving down to 64 px."""

    def __init__(self) -> None:
        super().__init__()
        self.network = ResNetStart()

    def forward(self, made: Tensor, true: Tensor) -> Tensor:
        both = (1 - torch.cat([made.float().mean(1, True), true.mean(1, True)], 1)) / 2
        # A random shift, or the network's stride would print a grid on the photos.
        both = translate(both, 2 / both.shape[-1])
        distances: list[Tensor] = []
        while not distances or both.shape[-1] >= _COARSEST_PX:
            ours, theirs = self.network(both[:, :1]), self.network(both[:, 1:].detach())
            distances.append((ours - theirs).abs().mean().float() / theirs.mean().float())
            both = F.avg_pool2d(both, 2)
        return torch.stack(distances).mean()
