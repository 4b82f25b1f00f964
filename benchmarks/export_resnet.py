"""Makes the bundled resnet18-start.safetensors from timm/resnet18.a1_in1k's model.safetensors.

It keeps the stem and first stage, folds each batch norm into its convolution, and folds into the
stem both ImageNet's normalisation and the change from ink (1 on 0) to a grey picture.
"""

import click
import torch
from safetensors.torch import load_file, save_file

_MEAN, _STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.argument("out", type=click.Path())
def main(source: str, out: str) -> None:
    weights = load_file(source)
    layers = {"stem": ("conv1", "bn1")}
    for index in range(4):
        block, number = f"layer1.{index // 2}", index % 2 + 1
        layers[f"convs.{index}"] = (f"{block}.conv{number}", f"{block}.bn{number}")
    folded = {}
    for name, (conv, norm) in layers.items():
        scale = weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + 1e-5).rsqrt()
        kernel = weights[f"{conv}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        if name == "stem":
            bias = bias + kernel.sum([2, 3]) @ ((1 - _MEAN) / _STD)
            kernel = -(kernel / _STD[:, None, None]).sum(1, keepdim=True)
        folded.update({f"{name}.weight": kernel.half(), f"{name}.bias": bias.half()})
    save_file(folded, out)


if __name__ == "__main__":
    main()
