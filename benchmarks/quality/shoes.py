"""The 64 px shoes, which point right, with amateurs' sketches (QMUL), which point left."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.quality import held
from benchmarks.quality.caches import fingerprint, kept
from benchmarks.quality.shoe_judge import KINDS, ShoeJudge
from benchmarks.quality.small_bases import SmallBase, Target, in_float32, pictures
from benchmarks.quality.tasks import Task, scans
from sketch_plugin.sampling import seeded_inputs

BASE = Path("bases", "shoes-64.safetensors")
# Model-labelled. Photos whose number leaves 2 when divided by 3 are kept for the held tasks.
_SKETCHES = {
    "open": {
        "high-heel": "259-1 214-1 070-3 091-1",
        "tall-boot": "046-1 148-2 097-3 256-1",
        "tall-boot small": "052-2 097-2 133-1 256-2",
        "ankle-boot": "274-1 004-2 277-2 181-1",
        "sneaker": "073-1 292-2 244-1 238-2",
        "flat": "010-1 196-1 079-1 130-1",
    },
    "held": held.SHOES,
}


def shoe_tasks(data: Path) -> Iterator[Task]:
    for half, sets in _SKETCHES.items():
        for name, stems in sets.items():
            sketches = scans(data / "photos" / "qmul_shoes.zip", stems.split())
            for count in (1, 4):
                yield Task(name, name.split()[0], f"{count} human", half, sketches[:count])


def shoes(model: Path, data: Path, judges: Path) -> SmallBase:
    labelled = in_float32(data / BASE)
    judge = ShoeJudge(labelled)
    # The photos behind the model have no kinds, so its own samples stand in for real ones.
    w = labelled.mapping.w(*seeded_inputs(labelled, 4096, seed=1))
    features, outputs = kept(
        judges / f"shoes-{fingerprint(labelled)}.pt", lambda: judge.read(pictures(labelled, w))
    )

    def target(number: int) -> Target:
        reals = features[outputs.argmax(1) == number][:1000]
        return Target(lambda outputs: outputs.argmax(1) == number, reals)

    targets = {kind: target(number) for number, kind in enumerate(KINDS.values())}
    return SmallBase(model, list(shoe_tasks(data)), judge.agreement, judge.read, targets)
