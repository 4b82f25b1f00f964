"""Trains the bundled face-finder.safetensors, on generated doodles alone."""

import click
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from benchmarks.faces.doodles import draw
from sketch_plugin.adam import Adam
from sketch_plugin.devices import best_device
from sketch_plugin.faces.finder import CELLS, INK_PX, Finder
from sketch_plugin.faces.networks import mixed_precision, place_on

_BATCH = 32


def _targets(landmarks: torch.Tensor) -> torch.Tensor:
    """Each landmark is shared among the four cells around it. With no face, all cells are alike."""
    shares = (1 - (landmarks[..., None] * CELLS - 0.5 - torch.arange(CELLS)).abs()).clamp(min=0)
    cells = (shares[:, :, 1, :, None] * shares[:, :, 0, None]).flatten(2).nan_to_num(0)
    return F.normalize(cells + 1e-9, 1, 2)


@click.command(help=__doc__)
@click.argument("out", type=click.Path())
@click.option("--steps", default=4000, show_default=True)
def main(out: str, steps: int) -> None:
    torch.manual_seed(0)
    rng, device, finder = np.random.default_rng(0), best_device(), Finder()
    place_on(device, [finder])
    adam = Adam(finder.parameters(), (0.9, 0.99), weight_decay=0.05)
    for step in range(steps):
        ink, landmarks = zip(*(draw(rng, INK_PX) for _ in range(_BATCH)), strict=True)
        with mixed_precision(device):
            logits = finder(torch.from_numpy(np.stack(ink))[:, None].to(device) / 255)
        targets = _targets(torch.from_numpy(np.stack(landmarks)).float()).to(device)
        loss = F.cross_entropy(logits.float().flatten(0, 1), targets.flatten(0, 1))
        loss.backward()
        adam.step(4e-3 * min((step + 1) / 50, 1 - step / steps))
        if step % 250 == 0:
            click.echo(f"step {step}: loss {loss:.3f}")
    save_file({name: t.half().cpu().contiguous() for name, t in finder.state_dict().items()}, out)


if __name__ == "__main__":
    main()
