"""Makes the bundled resnet18-start.safetensors from timm/resnet18.a1_in1k's model.safetensors.

It keeps the stem and three stages, folds each batch norm into its convolution, and folds ImageNet's
normalisation into the stem.
"""

from itertools import product

import click
import torch
from safetensors.torch import load_file, save_file

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.argument("out", type=click.Path())
def main(source: str, out: str) -> None:
    weights = load_file(source)
    layers = {"stem": ("conv1", "bn1")}
    for stage, block in product(range(3), range(2)):
        ours, theirs = f"stages.{stage}.{block}", f"layer{stage + 1}.{block}"
        layers[f"{ours}.first"] = (f"{theirs}.conv1", f"{theirs}.bn1")
        layers[f"{ours}.second"] = (f"{theirs}.conv2", f"{theirs}.bn2")
        if stage and not block:
            layers[f"{ours}.shortcut"] = (f"{theirs}.downsample.0", f"{theirs}.downsample.1")
    folded = {}
    for name, (conv, norm) in layers.items():
        scale = weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + 1e-5).rsqrt()
        kernel = weights[f"{conv}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        if name == "stem":
            bias = bias + kernel.sum([2, 3]) @ ((0.5 - MEAN) / STD)
            kernel = kernel / (2 * STD[:, None, None])
        folded.update({f"{name}.weight": kernel.half(), f"{name}.bias": bias.half()})
    save_file(folded, out)


if __name__ == "__main__":
    main()
