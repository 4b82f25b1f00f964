"""The supplement's ablation: held-out reconstruction error by code size, for each component.

As there, the auto-encoders learn to return their input. Each size trains for the same steps.
"""

from dataclasses import replace

import click
import torch

from benchmarks.faces import common
from sketch_plugin.devices import best_device
from sketch_plugin.faces import COMPONENTS
from sketch_plugin.faces.networks import Encoders, InkDecoders
from sketch_plugin.faces.pairs import load_pairs, sketches_of
from sketch_plugin.faces.stages import Allowance, EmbeddingStage, practise


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
@click.option("--steps", default=1000, show_default=True)
@common.size_option
@common.width_option
def main(train: str, test: str, steps: int, **options) -> None:
    settings, shape, pairs = common.training_set(train, **options)
    held_out = sketches_of(load_pairs(replace(settings, data=test)).strokes).to(best_device())
    roughened = common.batches(pairs, shape, 2 * settings.batch)

    def complete():
        batch = roughened()
        return batch._replace(rough=batch.complete)

    blank = [f"{((1 - part) / 2).square().mean():.4f}" for part in shape.layout.cut(held_out)]
    rows = [["a blank page", *blank]]
    for code_size in (128, 256, 512):
        torch.manual_seed(0)
        sized = replace(shape, code_size=code_size)
        networks = common.fresh(Encoders(sized), InkDecoders(sized))
        stage = EmbeddingStage(*networks)
        for _ in practise(stage, complete, Allowance(0, steps), settings.lr, seed=0):
            pass
        for network in networks:
            network.eval()
        with torch.no_grad():
            errors = sum(len(some) * stage.errors(some, some) for some in held_out.split(100))
        rows.append([code_size, *(f"{error:.4f}" for error in errors / len(held_out))])
        click.echo(rows[-1], err=True)
    common.print_table(["Code size", *COMPONENTS], rows)


if __name__ == "__main__":
    main()
