"""Trains the baseline: sketch to photo, with the same generator, losses and roughening."""

import time

import click
import torch
from safetensors.torch import save_file

from benchmarks.faces import common
from sketch_plugin.faces.networks import WASH_CHANNELS, Discriminator, Synthesis, wash
from sketch_plugin.faces.stages import Allowance, PhotoStage, practise

INPUTS = 1 + WASH_CHANNELS


class Joined(torch.nn.Module):
    """In place of the feature mapping: the sketch itself, with the same colours to go by."""

    def forward(self, sketches: torch.Tensor, tones: torch.Tensor) -> torch.Tensor:
        joined = torch.cat([sketches, wash(tones, sketches.shape[-1])], 1)
        return joined.contiguous(memory_format=torch.channels_last)


@click.command(help=__doc__)
@click.argument("train")
@click.argument("out")
@click.option("--minutes", default=10.0, show_default=True)
@click.option("--steps", default=0, help="In place of --minutes")
@common.size_option
@common.width_option
def main(train: str, out: str, **options) -> None:
    torch.manual_seed(0)
    settings, shape, pairs = common.training_set(train, **options)
    synthesis, discriminator = common.fresh(Synthesis(shape, INPUTS), Discriminator(shape, INPUTS))
    parts = Joined(), synthesis, discriminator, common.critic(shape)
    stage = PhotoStage(lambda batch: batch.rough, *parts, settings.likeness)
    batches = common.batches(pairs, shape, settings.batch)
    allowance = Allowance(60 * settings.minutes, settings.steps)
    started = time.process_time()
    *_, losses = practise(stage, batches, allowance, settings.lr, seed=0)
    spent = f"{allowance.seconds:.0f} s, or {time.process_time() - started:.1f} s of CPU time"
    click.echo(f"{allowance.steps} steps in {spent}, ending at {losses}")
    save_file({name: t.cpu().contiguous() for name, t in synthesis.state_dict().items()}, out)


if __name__ == "__main__":
    main()
