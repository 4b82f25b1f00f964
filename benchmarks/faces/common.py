"""What the face benchmarks share."""

from functools import partial

import click
import torch

from sketch_plugin.devices import best_device
from sketch_plugin.faces.critic import FeatureCritic
from sketch_plugin.faces.networks import Architecture, initialise, place_on
from sketch_plugin.faces.pairs import Pairs, load_pairs
from sketch_plugin.faces.roughening import random_batch
from sketch_plugin.faces.settings import Settings
from sketch_plugin.faces.windows import arrange

size_option = click.option("--size", default=0, help="As for `sketchgan face train`")
width_option = click.option("--width", default=0.0, help="As for `sketchgan face train`")


def training_set(data: str, **options) -> tuple[Settings, Architecture, Pairs]:
    """As `sketchgan face train` would have them."""
    settings = Settings(data=data, **options).resolved(on_gpu=best_device().type != "cpu")
    pairs = load_pairs(settings)
    layout, _ = arrange(pairs, None)
    return settings, Architecture(layout, settings.width), pairs.legible(layout).to(best_device())


def batches(pairs: Pairs, shape: Architecture, count: int):
    return partial(random_batch, pairs, shape.layout, count, mirror=True, roughen=True)


def fresh(*networks: torch.nn.Module) -> tuple:
    initialise(networks)
    place_on(best_device(), networks)
    return networks


def critic(shape: Architecture) -> FeatureCritic:
    network = FeatureCritic(shape.layout.size)
    place_on(best_device(), [network])
    return network


def print_table(heading: list[str], rows: list[list]) -> None:
    for row in [heading, ["---"] * len(heading), *rows]:
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()
