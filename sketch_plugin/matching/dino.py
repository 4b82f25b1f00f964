"""DINOv2-small, frozen, at one small size. Credit: bundled/README.md.

timm has this network too, but takes longer to import than a whole match does.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

WEIGHTS = Path(__file__).parents[1] / "bundled" / "dinov2-small.safetensors"
GRID, BLOCKS = 9, 12
_PATCH_PX, _HEADS = 14, 6
SIZE_PX = GRID * _PATCH_PX


def resized(pictures: Tensor, size: int) -> Tensor:
    if pictures.shape[-1] != size:
        pictures = F.interpolate(pictures.float(), size, mode="bicubic", antialias=True)
    return pictures.clamp(-1, 1)


class Dino:
    def __init__(self, device: torch.device, precision: torch.dtype) -> None:
        self._device, self._precision = device, precision
        stored = load_file(WEIGHTS)
        for name in [name for name in stored if name.endswith(".step")]:
            matrix = name.replace(".step", ".weight")
            stored[matrix] = stored[matrix] * stored.pop(name)[:, None]
        self._weights = {name: values.to(device, precision) for name, values in stored.items()}

    def __call__(self, pictures: Tensor) -> Tensor:
        """[N, 1 or 3, S, S] in [-1, 1] to each patch's token [N, 81, 384], of unit length."""
        batches = pictures.split(16 if self._device.type == "cpu" else 256)
        return torch.cat([self._tokens(batch.to(self._device)).cpu() for batch in batches])

    def _pair(self, layer: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]

    def _normalised(self, x: Tensor, layer: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._pair(layer), eps=1e-6)

    def _tokens(self, pictures: Tensor) -> Tensor:
        pixels = resized(pictures, SIZE_PX).expand(-1, 3, -1, -1).to(self._precision)
        patches = F.pixel_unshuffle(pixels, _PATCH_PX).flatten(2).mT
        x = F.linear(patches, self._weights["patches"]) + self._weights["places"]
        x = torch.cat([self._weights["first"].expand(len(x), -1, -1), x], 1)
        for block in (f"blocks.{number}" for number in range(BLOCKS)):
            both = F.linear(self._normalised(x, f"{block}.norm1"), *self._pair(f"{block}.attn.qkv"))
            heads = both.unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
            attended = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
            x = x + F.linear(attended, *self._pair(f"{block}.attn.proj"))
            wide = F.linear(self._normalised(x, f"{block}.norm2"), *self._pair(f"{block}.mlp.fc1"))
            x = x + F.linear(F.gelu(wide), *self._pair(f"{block}.mlp.fc2"))
        return F.normalize(self._normalised(x[:, 1:], "norm").float(), dim=2)
