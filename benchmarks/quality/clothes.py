"""The bundled Fashion-MNIST model, with Quick, Draw! doodles."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks import fashion_mnist
from benchmarks.quality.judge import trained_judge
from benchmarks.quality.small_bases import SmallBase, Target
from benchmarks.quality.tasks import HALVES, Task, draw, outlines, pen
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import read_drawings

# Quick, Draw! word: the classes that count as hits.
WORDS = {
    "t-shirt": ["t-shirt"],
    "pants": ["trouser"],
    "shoe": ["sandal", "sneaker", "ankle boot"],
    "purse": ["bag"],
}
_EXTRACTED = ("ankle boot", "dress")
# How many different sets of each size a word has in the default run, and with the extra tasks.
_DRAWS = {("open", 1): 2, ("open", 4): 1, ("held", 1): 3, ("held", 4): 2}
_ALL_DRAWS = {1: 6, 4: 3}


def clothes(model: Path, data: Path, judges: Path, folder: Path) -> SmallBase:
    def load(split: str) -> tuple[Tensor, Tensor]:
        photos, classes = map(torch.from_numpy, fashion_mnist.load(folder, split))
        return photos[:, None].expand(-1, 3, -1, -1), classes

    judge = trained_judge(judges / "fashion-judge.pt", 10, lambda: load("train"), F.cross_entropy)
    pixels, classes = load("t10k")
    features, logits = judge.read(to_signed(pixels))

    def target(wanted: list[str]) -> Target:
        numbers = torch.tensor([fashion_mnist.CLASSES.index(name) for name in wanted])
        reals = features[torch.isin(classes, numbers)][:1000]
        return Target(lambda outputs: torch.isin(outputs.argmax(1), numbers), reals)

    def tasks() -> Iterator[Task]:
        for word in WORDS:
            drawings = read_drawings([data / "quickdraw" / f"{word}.ndjson"])
            for half, (count, draws) in product(HALVES, _ALL_DRAWS.items()):
                for turn in range(draws):
                    sketches = pen(draw(drawings, half, count, turn))
                    extra = turn >= _DRAWS[half, count]
                    yield Task(f"{word} {turn + 1}", word, f"{count} human", half, sketches, extra)
        for name, count in product(_EXTRACTED, (1, 5, 30)):
            photos = pixels[classes == fashion_mnist.CLASSES.index(name)][:count]
            yield Task(name, name, f"{count} extracted", "open", outlines(photos), count != 5)

    things = WORDS | {name: [name] for name in _EXTRACTED}
    targets = {thing: target(wanted) for thing, wanted in things.items()}
    accuracy = f"{(logits.argmax(1) == classes).float().mean():.3f} of test photos classed rightly"
    return SmallBase(model, list(tasks()), accuracy, judge.read, targets)
