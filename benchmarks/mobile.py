"""MobileStyleGAN here and in OpenVINO, by turns in one process.

    pip install openvino
    python -m benchmarks.mobile random_face-2021.7.21.1-py3-none-any.whl

Both use as many threads as torch does, which OMP_NUM_THREADS sets.
With THP_MEM_ALLOC_ENABLE=1, torch allocates as it does under `sketchgan`.
"""

import argparse
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.timing import in_ms, machine, print_row, seconds
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import for_every_layer, seeded_inputs, synthesise
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, fastest_dtype, use_ops

PRECISIONS = {torch.float32: "f32", torch.bfloat16: "bf16"}
EARLY_BATCH, EARLY_PX = 16, (16, 32, 64)


def in_openvino(wheel: Path, network: str, precision: str = "f32") -> Callable[[Tensor], Tensor]:
    """The wheel's "Mapping" or "Synthesis" graph, which takes one sample."""
    import openvino

    core, stem = openvino.Core(), f"random_face/data/{network}Network"
    with zipfile.ZipFile(wheel) as archive:
        model = core.read_model(archive.read(f"{stem}.xml"), archive.read(f"{stem}.bin"))
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        # It would pin the thread that torch runs on too.
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda x: torch.from_numpy(request.infer(x.numpy(), share_outputs=True)[0])


def early(generator: Generator, w: Tensor, size: int) -> list[Tensor]:
    features = generator.synthesis.early_features(for_every_layer(generator, w))
    return list(islice(features, size.bit_length() - 2))


def by_turns(work: dict[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    """The first round builds kernels, and is left out."""
    times = [{name: seconds(run) for name, run in work.items()} for _ in range(rounds + 1)]
    return {name: [each[name] for each in times[1:]] for name in work}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    plain, fused = (load_generator(arguments.wheel) for _ in range(2))
    w = plain.mapping.w(*seeded_inputs(plain, EARLY_BATCH, seed=0))
    exact = in_openvino(arguments.wheel, "Synthesis")(w[:1]).clone()
    print(f"{machine()}. Milliseconds a sample; the error is against OpenVINO's float32.\n")
    print_row("Precision", "What", "Time", "Mean error", header=True)
    for dtype in dict.fromkeys([torch.float32, fastest_dtype(torch.device("cpu"))]):
        use_ops(fused, FusedOps(dtype))
        theirs = in_openvino(arguments.wheel, "Synthesis", PRECISIONS[dtype])
        work = {"OpenVINO": partial(theirs, w[:1]), "Fused": partial(synthesise, fused, w[:1])}
        if dtype == torch.float32:
            work["Plain PyTorch"] = partial(synthesise, plain, w[:1])
        for name, times in by_turns(work, arguments.rounds).items():
            error = (work[name]() - exact).abs().mean()
            print_row(PRECISIONS[dtype], name, in_ms(times), f"{error:.1e}")
        work = {f"Fused, to {size} px": partial(early, fused, w, size) for size in EARLY_PX}
        for name, times in by_turns(work, arguments.rounds).items():
            print_row(PRECISIONS[dtype], name, in_ms([time / len(w) for time in times]), "")


if __name__ == "__main__":
    main()
