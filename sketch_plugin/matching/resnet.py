"""The first three stages of an ImageNet ResNet-18, reading ink. Credit: bundled/README.md."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

_WEIGHTS = Path(__file__).parents[1] / "bundled" / "resnet18-stages.safetensors"
_WIDTHS = (64, 64, 64, 128, 128, 256, 256)


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.first = nn.Conv2d(before, after, 3, stride, 1)
        self.second = nn.Conv2d(after, after, 3, 1, 1)
        self.shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ResNetStages(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):
            self.stem = nn.Conv2d(1, 64, 7, 2, 3)
            self.blocks = nn.Sequential(*map(_Block, _WIDTHS, _WIDTHS[1:]))
        self.load_state_dict(load_file(_WEIGHTS), assign=True)
        self.requires_grad_(False).float()

    def forward(self, ink: Tensor) -> list[Tensor]:
        """[N, 1, S, S] to each stage's features, at S / 4, S / 8 and S / 16."""
        x = self.stem(ink).contiguous(memory_format=torch.channels_last)
        stages = [F.max_pool2d(x, 3, 2, 1).relu_()]
        for index in range(0, len(self.blocks), 2):
            stages.append(self.blocks[index + 1](self.blocks[index](stages[-1])))
        return stages[1:]
