"""Times sketch to photo with its shadow, and a training step of the paper's full-size networks.

Speed does not depend on the weights, so they are random.
"""

import click
import torch

from benchmarks.faces import common
from benchmarks.faces.sketches import schematic
from benchmarks.timing import in_ms, machine, seconds
from sketch_plugin.faces import FaceModel
from sketch_plugin.faces.networks import Discriminator, InkDecoders
from sketch_plugin.faces.roughening import Batch
from sketch_plugin.faces.stages import EmbeddingStage, PhotoStage, partly_projected

# Size, width and faces in the bank: the defaults for a CPU and a GPU, and the paper's.
_MODELS = [(64, 0.25, 4500), (128, 0.5, 4500), (512, 1.0, 17000)]


def _measured(work, repeats: int) -> list[str]:
    on_gpu = torch.cuda.is_available()
    if on_gpu or repeats > 1:
        work()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    times = [seconds(work) for _ in range(repeats)]
    return [in_ms(times), f"{torch.cuda.max_memory_allocated() / 1e9:.2f}" if on_gpu else "-"]


def _drawing(model: FaceModel, repeats: int) -> list[str]:
    drawing = schematic(model.landmarks)
    return _measured(lambda: model.photo_and_shadow(model.render([drawing])), repeats)


def _steps(model: FaceModel, count: int, repeats: int) -> list[list[str]]:
    networks, device = model.networks.requires_grad_(True), model.device
    sketches = model.render([schematic(model.landmarks)] * count).to(device)
    photos = torch.rand(count, 3, model.size, model.size, device=device)
    batch = Batch(torch.arange(count, device=device), photos, sketches, sketches)
    lr, rows = torch.tensor(1e-4, device=device), []

    def measure(title: str, stage) -> None:
        cells = _measured(lambda: stage.step(batch, lr), repeats)
        rows.append([f"{title}, a step of {count} at {model.size} px", *cells])

    with device:
        decoders, discriminator = common.fresh(InkDecoders(model.shape), Discriminator(model.shape))
    measure("Stage 1", EmbeddingStage(networks.encoders, decoders))
    inputs = partly_projected(networks.encoders, model.bank.codes)
    parts = networks.mapping, networks.synthesis, discriminator, common.critic(model.shape)
    measure("Stage 2", PhotoStage(inputs, *parts, 10))
    return rows


@click.command(help=__doc__)
@click.option("--largest", default=512, show_default=True, help="Leave out sizes above this")
def main(largest: int) -> None:
    on_gpu, rows = torch.cuda.is_available(), []
    click.echo(f"{machine()}\n")
    for size, width, faces in (entry for entry in _MODELS if entry[0] <= largest):
        model = FaceModel.untrained(size, width, faces)
        cells = _drawing(model, 20 if on_gpu or size < 512 else 2)
        rows.append([f"Photo and shadow at {size} px, width {width}, {faces} faces", *cells])
        click.echo(rows[-1], err=True)
    rows += _steps(model, *((8, 3) if on_gpu else (2, 1)))
    common.print_table(["Work", "ms", "GPU GB"], rows)


if __name__ == "__main__":
    main()
