"""Whole `metrics` and `retrieve` commands on a small and a large input, with no cached features.

`metrics` runs beside the host's calc_metrics.py, in a copy whose sample count is lowered to ours.
Both get an Inception of the real architecture with random weights. Neither peer has a `retrieve`.
"""

import os
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import torch
import torchvision
from PIL import Image
from torch import nn

import sketch_plugin
from benchmarks.timing import SKETCHGAN, machine, measured
from tests.metrics.stand_ins import InceptionFile, fill_download_cache, small_networks
from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles import Snapshot

_BUNDLED = Path(sketch_plugin.__file__).with_name("bundled")
# Pixels, metrics, photos and samples; then pixels and photos for `retrieve`.
_CASES = {
    "cpu": ([(32, "fid", 32, 64), (256, "fid,kid", 64, 64)], [(32, 1000), (256, 2000)]),
    "cuda": ([(32, "fid", 512, 2560), (256, "fid,kid", 2560, 5120)], [(32, 1000), (256, 10_000)]),
}


class _Contiguous(nn.Module):
    """NVIDIA's file leaves the channels-last layout after each block, which costs us time."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.contiguous()


def _inception() -> InceptionFile:
    network = torchvision.models.inception_v3(aux_logits=False, init_weights=False)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    layers: list[nn.Module] = []
    for name, layer in list(network.named_children())[:-2]:
        layers += [layer, _Contiguous()] if name.startswith("Mixed") else [layer]
    return InceptionFile(nn.Sequential(*layers))


def _model(work: Path, size: int) -> Path:
    if size == 32:
        return _BUNDLED / "fashion-32.pkl"
    base = 32768 if torch.cuda.is_available() else 4096
    shape = {"channel_base": base, "num_fp16_res": 4, "conv_clamp": 256}
    networks = (
        Generator(512, 0, 512, size, 3, None, shape),
        Discriminator(0, size, 3, channel_max=8),
    )
    (work / "large.pkl").write_bytes(Snapshot.of(*networks).to_bytes())
    return work / "large.pkl"


def _photos(work: Path, size: int, count: int) -> Path:
    folder = work / f"photos-{size}-{count}"
    folder.mkdir()
    for index, blobs in enumerate(np.random.default_rng(0).integers(256, size=(count, 6, 6, 3))):
        Image.fromarray(blobs.astype(np.uint8)).resize((size, size)).save(folder / f"{index}.jpg")
    return folder


def _cell(seconds: float, gigabytes: float) -> str:
    return f"{seconds:.1f} s, {gigabytes:.1f} GB"


@click.command(help=__doc__)
@click.argument("host", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(host: Path) -> None:
    scored, searched = _CASES["cuda" if torch.cuda.is_available() else "cpu"]
    click.echo(f"{machine()}\n\n| Command | Input | Ours | Host | Speed |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        downloads = fill_download_cache(work / "dnnlib", _inception(), small_networks()[1])
        os.environ["DNNLIB_CACHE_DIR"] = str(downloads)
        checkout = shutil.copytree(host, work / "host", ignore=shutil.ignore_patterns(".git"))
        registry = (host / "metrics" / "metric_main.py").read_bytes()
        for size, metrics, photos, samples in scored:
            lowered = registry.replace(b"num_gen=50000", b"num_gen=%d" % samples)
            (checkout / "metrics" / "metric_main.py").write_bytes(lowered)
            inputs = ["--network", _model(work, size), "--data", _photos(work, size, photos)]
            ours = measured(
                [*SKETCHGAN, "metrics", *inputs, f"--metrics={metrics}", f"--samples={samples}"]
            )
            names = ",".join(f"{metric}50k_full" for metric in metrics.split(","))
            theirs = measured(
                [*SKETCHGAN, "run", checkout / "calc_metrics.py", *inputs, f"--metrics={names}"]
            )
            click.echo(
                f"| `metrics` {metrics} | {size} px, {photos} photos, {samples} samples "
                f"| {_cell(*ours)} | {_cell(*theirs)} | {theirs[0] / ours[0]:.1f}x |"
            )
        for size, photos in searched:
            inputs = ["--data", _photos(work, size, photos), "--sketch-data", _BUNDLED / "sketches"]
            ours = measured(
                [*SKETCHGAN, "retrieve", *inputs, f"--size={size}", "--outdir", work / f"set{size}"]
            )
            click.echo(f"| `retrieve` | {size} px, {photos} photos | {_cell(*ours)} | | |")


if __name__ == "__main__":
    main()
