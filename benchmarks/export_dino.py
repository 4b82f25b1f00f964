"""Makes the bundled dinov2-small.safetensors from timm/vit_small_patch14_dinov2.lvd142m's
model.safetensors.

It resamples the position embedding to the matcher's grid, folds the layer scales and ImageNet's
normalisation into their neighbours, and rounds each matrix to 8 bits with a scale for each row.
"""

import click
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

from benchmarks.export_resnet import MEAN, STD
from sketch_plugin.matching.dino import BLOCKS, GRID


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.argument("out", type=click.Path())
def main(source: str, out: str) -> None:
    weights = load_file(source)
    first, places = weights["pos_embed"][0].split([1, 37 * 37])
    places = F.interpolate(places.T.view(1, -1, 37, 37), GRID, mode="bicubic", antialias=True)
    kernel, bias = weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"]
    bias = bias + kernel.sum([2, 3]) @ ((0.5 - MEAN) / STD)
    tensors = {
        "first": first + weights["cls_token"][0],
        "places": places.flatten(2)[0].T + bias,
        "patches": (kernel / (2 * STD[:, None, None])).flatten(1).half(),
        **{name: values for name, values in weights.items() if "norm" in name},
    }
    for block in (f"blocks.{number}" for number in range(BLOCKS)):
        gains = {
            "attn.proj": weights[f"{block}.ls1.gamma"],
            "mlp.fc2": weights[f"{block}.ls2.gamma"],
        }
        for layer in ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2"):
            name, gain = f"{block}.{layer}", gains.get(layer, 1)
            step = weights[f"{name}.weight"].abs().amax(1).clamp(min=1e-12) / 127
            tensors[f"{name}.weight"] = (weights[f"{name}.weight"] / step[:, None]).round().char()
            tensors[f"{name}.step"] = step * gain
            tensors[f"{name}.bias"] = weights[f"{name}.bias"] * gain
    save_file({name: values.contiguous() for name, values in tensors.items()}, out)


if __name__ == "__main__":
    main()
