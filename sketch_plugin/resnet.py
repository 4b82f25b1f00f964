"""The first stages of an ImageNet ResNet-18, frozen. Credit: bundled/README.md."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

CHANNELS = (64, 128, 256)
_WEIGHTS = Path(__file__).parent / "bundled" / "resnet18-start.safetensors"


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = nn.Conv2d(inputs, outputs, 3, stride, 1)
        self.second = nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ResNetStart(nn.Module):
    """Reads RGB in [-1, 1]; or with `ink`, one channel that is 1 on 0."""

    def __init__(self, stages: int = len(CHANNELS), ink: bool = False) -> None:
        super().__init__()
        with torch.random.fork_rng([]):
            self.stem = nn.Conv2d(1 if ink else 3, CHANNELS[0], 7, 2, 3)
            self.stages = nn.ModuleList(
                nn.Sequential(_Block(before, after), _Block(after, after))
                for before, after in zip((CHANNELS[0], *CHANNELS), CHANNELS[:stages], strict=False)
            )
        with safe_open(_WEIGHTS, "pt") as file:
            weights = {name: file.get_tensor(name).float() for name in self.state_dict()}
        if ink:  # A grey of 1 - 2 * ink, so that the padding is paper.
            grey = weights["stem.weight"].sum(1, keepdim=True)
            weights["stem.weight"] = -2 * grey
            weights["stem.bias"] += grey.sum([1, 2, 3])
        self.load_state_dict(weights)
        self.requires_grad_(False)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Each stage's output. The first is a quarter as wide as the pictures."""
        x = self.stem(pictures.to(memory_format=torch.channels_last))
        outputs = [F.max_pool2d(x.contiguous(memory_format=torch.channels_last), 3, 2, 1).relu_()]
        for stage in self.stages:
            outputs.append(stage(outputs[-1]))
        return outputs[1:]
