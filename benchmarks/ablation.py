"""What each term of the matcher earns: the share of a task's best matches that show the thing,
with all terms and without each in turn. It takes the open tasks that have four sketches.

No model is tuned. Faces are judged on their drafts.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import click
import torch
from torch import Tensor

from benchmarks import fashion_mnist
from benchmarks.quality import siglip
from benchmarks.quality.base import Base
from benchmarks.quality.cats import cats
from benchmarks.quality.clothes import clothes
from benchmarks.quality.faces import Faces
from benchmarks.quality.shoes import BASE, shoes
from benchmarks.quality.small_bases import SmallBase, pictures
from benchmarks.timing import print_row
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.matching.bank import Bank
from sketch_plugin.matching.builtin import DoodleMatcher
from sketch_plugin.matching.dino import resized
from sketch_plugin.matching.target import Target
from sketch_plugin.models import ready_generator, safe_precision
from sketch_plugin.sampling import device_of
from sketch_plugin.sketches import read_drawings

# The factors on meaning, lines and layout.
_VARIANTS = {
    "All terms": (1, 1, 1),
    "No meaning": (0, 1, 1),
    "No lines": (1, 0, 1),
    "No layout": (1, 1, 0),
}
_BEST_FACES, _BEST = 16, 128
_PATH = click.Path(exists=True, path_type=Path)


def _judge(base: Base, bank: Bank) -> Callable[[str, Tensor], Tensor]:
    if isinstance(base, SmallBase):
        return lambda thing, w: base.targets[thing].hits(
            base.read(pictures(bank.generator, w[:_BEST]).cpu())[1]
        )
    assert isinstance(base, Faces)

    def shows(thing: str, w: Tensor) -> Tensor:
        drafts = resized(bank.drafts.pictures(w[:_BEST_FACES]), siglip.SIZE_PX)
        return base.judge.read(drafts).margins[thing] > 0

    return shows


def _hit_rates(base: Base) -> list[float]:
    generator = ready_generator(base.model)
    matcher = DoodleMatcher(device := device_of(generator), safe_precision(device))
    bank = Bank(generator, matcher)
    samples, shows, learnt = bank.samples(), _judge(base, bank), matcher.state
    rates: dict[str, list[float]] = {name: [] for name in _VARIANTS}
    for task in (t for t in base.tasks if t.half == "open" and t.kind.startswith("4")):
        with tempfile.TemporaryDirectory() as folder:
            drawings = read_drawings([task.write_sketches(Path(folder))])
        for name, (*appearance, layout) in _VARIANTS.items():
            matcher.state = learnt | {
                "weights": learnt["weights"] * torch.tensor(appearance),
                "layout weight": learnt["layout weight"] * layout,
            }
            target = Target(matcher, samples.points, drawings)
            scores = target.scores(samples.points)[:, target.masses.argmax()]
            best = samples.w[scores.topk(_BEST).indices]
            rates[name].append(shows(task.thing, best).float().mean().item())
    return [mean(values) for values in rates.values()]


@click.command(help=__doc__)
@click.option("--data", type=_PATH, required=True, help="As for benchmarks.quality.")
@click.option("--work", type=_PATH, required=True, help="That of benchmarks.quality.")
@click.option("--faces", type=_PATH, required=True, help="MobileStyleGAN, converted.")
@fashion_mnist.folder_option
def main(data: Path, work: Path, faces: Path, folder: Path) -> None:
    judges = work / "judges"
    bases = {
        "Faces": Faces(faces, data, judges),
        "Bundled": clothes(BUNDLED_MODEL, data, judges, folder),
        "Shoes": shoes(data / BASE, data, judges),
        "Cats": cats(data / "bases" / "posed-cats-32.safetensors", data, judges),
    }
    print_row("Model", *_VARIANTS, header=True)
    with torch.no_grad():
        for name, base in bases.items():
            print_row(name, *(f"{rate:.2f}" for rate in _hit_rates(base)))


if __name__ == "__main__":
    main()
