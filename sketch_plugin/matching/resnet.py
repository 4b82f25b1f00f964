"""The stem and first stage of an ImageNet ResNet-18, reading ink. Credit: bundled/README.md.

Later stages cost more and matched no better.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

CHANNELS = 64
_WEIGHTS = Path(__file__).parents[1] / "bundled" / "resnet18-start.safetensors"


class ResNetStart(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with torch.random.fork_rng([]):
            self.stem = nn.Conv2d(1, CHANNELS, 7, 2, 3)
            self.convs = nn.ModuleList(nn.Conv2d(CHANNELS, CHANNELS, 3, 1, 1) for _ in range(4))
        self.load_state_dict(load_file(_WEIGHTS))
        self.requires_grad_(False)

    def forward(self, ink: Tensor) -> Tensor:
        """[N, 1, S, S] to [N, 64, S / 4, S / 4]."""
        x = self.stem(ink.to(memory_format=torch.channels_last))
        x = F.max_pool2d(x.contiguous(memory_format=torch.channels_last), 3, 2, 1).relu_()
        for first, second in zip(self.convs[::2], self.convs[1::2], strict=True):
            x = second(first(x).relu_()).add_(x).relu_()
        return x
