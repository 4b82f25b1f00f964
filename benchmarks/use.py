"""generate, edit, project, interpolate and blend as whole commands, beside the peers' scripts.

The small model is the bundled one. The large one has the host's own classes at full width, with
random weights. The host's projector gets a stand-in for NVIDIA's vgg16.pt: timm's VGG-16, as LPIPS
without the learned weights. Photos are the first of each class in Fashion-MNIST's test split.
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image
from skimage.metrics import structural_similarity

from benchmarks import fashion_mnist
from benchmarks.timing import SKETCHGAN, machine, measured
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.devices import best_device
from sketch_plugin.metrics.features import VGG_URL, load_features
from sketch_plugin.pictures import to_signed

_MAKE_LARGE = """
import pickle, sys, torch
from training.networks import Discriminator, Generator
torch.manual_seed(0)
size = int(sys.argv[2])
G = Generator(512, 0, 512, size, 3, {}, {"num_fp16_res": 4}).eval().requires_grad_(False)
for name, weight in G.named_parameters():
    if name.endswith("torgb.weight"):
        weight *= 0.2  # or most pixels would be black or white
contents = {"G": G, "G_ema": G, "D": Discriminator(0, size, 3)}
open(sys.argv[1], "wb").write(pickle.dumps(contents))
"""
# Its import asks for CUDA extensions even on a CPU, and torchvision has renamed an argument.
_RUN_GANSKETCHING = """
import os, runpy, sys, torch, torch.utils.cpp_extension
if not torch.cuda.is_available():
    torch.utils.cpp_extension.load = lambda *args, **kwargs: None
del sys.argv[0]
if sys.argv[0].endswith("generate.py"):
    from torchvision import utils
    save = utils.save_image
    utils.save_image = lambda *args, range, **kwargs: save(*args, value_range=range, **kwargs)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class VggStandIn(torch.nn.Module):
    def __init__(self, traced: torch.nn.Module) -> None:
        super().__init__()
        self.traced = traced

    def forward(self, levels: torch.Tensor, resize_images: bool, return_lpips: bool):
        return self.traced.perceptual(levels / 127.5 - 1)


def install_stand_in(cache: Path) -> torch.nn.Module:
    vgg = load_features("vgg16")
    vgg.network.pre_logits = vgg.network.head = None  # Nine tenths of the file, and never run.
    path = cache / "downloads" / f"{hashlib.md5(VGG_URL.encode()).hexdigest()}_stand-in.pt"
    path.parent.mkdir(parents=True)
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace_module(vgg, {"perceptual": torch.zeros(1, 3, 32, 32)})
        torch.jit.script(VggStandIn(traced)).save(str(path))
    os.environ["DNNLIB_CACHE_DIR"] = str(cache)
    return vgg


def read(paths) -> np.ndarray:
    return np.stack([Image.open(path) for path in sorted(paths)]).astype(np.float32)


def row(job: str, ours: list, **peers: list) -> None:
    seconds, gigabytes = measured([*SKETCHGAN, *map(str, ours)])
    cells = [job, f"{seconds:.1f} s, {gigabytes:.1f} GB"]
    cells += ["", ""]
    for name, command in peers.items():
        theirs, gigabytes = measured(list(map(str, command)))
        cell = f"{theirs:.1f} s, {gigabytes:.1f} GB, {theirs / seconds:.1f}x"
        cells[2 if name == "host" else 3] = cell
    click.echo(f"| {' | '.join(cells)} |")


def time_pictures(host: Path, gansketching: Path, size: int, count: int) -> None:
    convert = [*SKETCHGAN, "convert", "--network=large.pkl", "--dest=large.pth"]
    subprocess.run(convert, check=True, capture_output=True)
    shutil.copytree(gansketching / "weights", "weights")

    def peer(script: str, *flags: str) -> list:
        flags += (f"--size={size}", "--truncation=1", f"--device={best_device().type}")
        start = [sys.executable, "-c", _RUN_GANSKETCHING, gansketching / script]
        return [*start, "--ckpt=large.pth", "--save_dir=peer", *flags]

    small, large = f"--network={BUNDLED_MODEL}", "--network=large.pkl"
    differences = []
    for network, px, seeds in [(small, 32, 16), (small, 32, 2000), (large, size, count)]:
        flags = [network, f"--seeds=1-{seeds}"]
        peers = {"host": [*SKETCHGAN, "run", host / "generate.py", *flags, "--outdir=host"]}
        if network == large:
            peers["gansketching"] = peer("generate.py", f"--samples={seeds}")
        row(f"generate {seeds} at {px} px", ["generate", *flags, "--outdir=ours"], **peers)
        ours, theirs = (read(Path(side).iterdir()) for side in ("ours", "host"))
        differences.append(f"{abs(ours - theirs).max():.0f}")
        for side in ("ours", "host"):
            shutil.rmtree(side)
    out, few = "--outdir=out", count // 2
    row("the same, --fp32=0", ["generate", *flags, out, "--fp32=0"])
    row("edit 3 at 32 px", ["edit", small, out, "--apply=1:2:2-4"])
    edit = ["edit", large, out, "--directions=weights/ganspace_cat.npz", "--apply=27:50:2-4"]
    theirs = ["--obj=cat", "--comp_id=27", "--scalar=50", "--layers=2,4", f"--samples={few}"]
    row(
        f"edit {few} at {size} px",
        [*edit, f"--seeds=1-{few}"],
        gansketching=peer("ganspace.py", *theirs),
    )
    for network, px, frames in [(small, 32, 150), (large, size, count)]:
        video = ["interpolate", network, out, "--seeds=0,1", f"--frames={frames // 2}"]
        row(f"interpolate {frames} frames at {px} px", video)
        row(f"blend 5 at {px} px", ["blend", network, network, out, "--seeds=0"])
    click.echo(f"\ngenerate differs from the host by at most {', '.join(differences)} grey levels")


def time_projection(host: Path, folder: Path, photos: int, size: int, large_steps: int) -> None:
    vgg = install_stand_in(Path("dnnlib").resolve())
    pixels, classes = fashion_mnist.load(folder, "t10k")
    Path("photos").mkdir()
    for index in range(10):
        Image.fromarray(pixels[np.argmax(classes == index)]).save(f"photos/{index}.png")
    projector = [*SKETCHGAN, "run", host / "projector.py", "--save-video=0"]
    small = f"--network={BUNDLED_MODEL}"
    if large_steps:
        flags = ["--network=large.pkl", "--target=photos/0.png", f"--num-steps={large_steps}"]
        flags += ["--outdir=out"]
        row(
            f"project, {large_steps} steps at {size} px",
            ["project", *flags],
            host=projector + flags,
        )
    row("project 10 at 32 px", ["project", small, "--target=photos", "--outdir=out"])
    for index in range(photos):
        flags = [small, f"--target=photos/{index}.png"]
        theirs = [*projector, *flags, f"--outdir=host/{index}"]
        row(
            f"project photo {index} at 32 px",
            ["project", *flags, f"--outdir=ours/{index}"],
            host=theirs,
        )

    def features(levels: np.ndarray) -> torch.Tensor:
        return vgg.perceptual(to_signed(torch.from_numpy(levels)).permute(0, 3, 1, 2))

    targets = read(Path("ours").glob("*/target.png"))
    click.echo(
        f"\n| Mean of {photos} photos | RMS error | SSIM | VGG-16 distance |\n|---|---|---|---|"
    )
    for title, pattern in {
        "projector.py, in W": "host/*/proj.png",
        "project, in W": "ours/*/proj.png",
        "project, in Z": "ours/*/projz.png",
    }.items():
        found = read(Path().glob(pattern))
        error = np.sqrt(np.square(found - targets).mean((1, 2, 3))).mean()
        pairs = zip(found, targets, strict=True)
        ssim = np.mean([structural_similarity(*p, data_range=255, channel_axis=2) for p in pairs])
        distance = (features(found) - features(targets)).square().sum(1).mean()
        click.echo(f"| {title} | {error:.1f} | {ssim:.3f} | {distance:.2f} |")


_CHECKOUT = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("host", type=_CHECKOUT)
@click.argument("gansketching", type=_CHECKOUT)
@click.option("--part", type=click.Choice(["pictures", "projection"]), default="pictures")
@click.option("--size", default=256, show_default=True, help="Of the large model")
@click.option("--count", default=16, show_default=True, help="Pictures from the large model")
@click.option("--photos", type=click.IntRange(1, 10), default=1, help="For the host's projector")
@click.option("--large-steps", default=6, show_default=True, help="Of projection; 0 for none")
@fashion_mnist.folder_option
def main(
    host: Path,
    gansketching: Path,
    part: str,
    size: int,
    count: int,
    photos: int,
    large_steps: int,
    folder: Path,
) -> None:
    folder = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make = [sys.executable, "-B", "-c", _MAKE_LARGE, Path("large.pkl").resolve(), str(size)]
        subprocess.run(make, cwd=host, check=True, capture_output=True)
        # Builds the kernels, if they are not cached yet.
        measured([*SKETCHGAN, "generate", f"--network={BUNDLED_MODEL}", "--outdir=out"])
        click.echo(f"\n{machine()}\n\n| Job | Ours | Host | GANSketching |\n|---|---|---|---|")
        if part == "pictures":
            time_pictures(host, gansketching, size, count)
        else:
            time_projection(host, folder, photos, size, large_steps)


if __name__ == "__main__":
    main()
