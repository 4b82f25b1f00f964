"""The small network that reads a picture's class or pose, and whose features give the scores."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from sketch_plugin.files import atomic_writer
from sketch_plugin.pictures import to_signed
from sketch_plugin.progress import progress_bar
from torch_utils_ext.ops import fastest_dtype

_STEPS, _BATCH = 3000, 128


class Judge(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after, stride in [
            (3, 32, 2),
            (32, 32, 1),
            (32, 64, 2),
            (64, 64, 1),
            (64, 96, 2),
        ]:
            layers += [nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(96 * 16, 128), nn.ReLU())
        self.head = nn.Linear(128, outputs)

    @torch.no_grad()
    def read(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Features and outputs for [N, 3, 32, 32] in [-1, 1]."""
        features = torch.cat([self.features(part.clamp(-1, 1)) for part in pictures.split(250)])
        return features, self.head(features)


def trained_judge(
    path: Path,
    outputs: int,
    examples: Callable[[], tuple[Tensor, Tensor]],
    loss: Callable[[Tensor, Tensor], Tensor],
) -> Judge:
    """Trained on real pictures alone, once, and kept at `path`."""
    torch.manual_seed(0)
    judge = Judge(outputs)
    if not path.exists():
        pixels, targets = examples()
        adam = torch.optim.AdamW(judge.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 3e-3, total_steps=_STEPS)
        low = fastest_dtype(pixels.device) == torch.bfloat16
        for _ in progress_bar(range(_STEPS), desc=f"Training {path.stem}"):
            chosen = torch.randint(len(pixels), [_BATCH])
            batch = to_signed(pixels[chosen]).contiguous(memory_format=torch.channels_last)
            with torch.autocast("cpu", enabled=low):
                read = judge.head(judge.features(batch))
            loss(read.float(), targets[chosen]).backward()
            adam.step()
            adam.zero_grad()
            schedule.step()
        with atomic_writer(path) as file:
            torch.save(judge.state_dict(), file)
    judge.load_state_dict(torch.load(path))
    return judge.eval()
