"""The timings of docs/sketches.md and docs/extractors.md: python -m benchmarks.inputs

Large inputs are also read at a tenth of their size, to show how time and memory grow. Inputs are
made here, and networks have random weights, on which speed does not depend.
"""

import io
import json
import multiprocessing
import statistics
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil
from PIL import Image

from sketch_plugin.sketches import read_drawings, render
from tests.sketches.pictures import CAT, canvas, photograph, sheet


def encoded(pixels: np.ndarray, kind: str = "PNG") -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def copies(folder: Path, name: str, data: bytes, count: int) -> Path:
    path = folder / f"{count}-{name}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            archive.writestr(f"{number}-{name}", data)
    return path


def read_sketches(path: Path) -> None:
    read_drawings([path])


def read_photos(path: Path) -> None:
    from sketch_plugin.photos import PhotoFiles

    photos = PhotoFiles(path, (3, 32, 32), labelled=False)
    for index in range(len(photos)):
        photos[index]


def cost(read, path: Path, warm_up: Path) -> tuple[float, float, float]:
    """Wall and CPU seconds, and the most megabytes that it adds."""
    read(warm_up)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    start, cpu = time.perf_counter(), sum(process.cpu_times()[:4])
    try:
        read(path)
    finally:
        done.set()
    wall, cpu = time.perf_counter() - start, sum(process.cpu_times()[:4]) - cpu
    return wall, cpu, (max(sizes) - sizes[0]) / 1e6


def inputs(folder: Path):
    """A title, a reader, a file, and a small one that pays for the imports."""
    points = (" ".join(f"{x:.3f},{y:.3f}" for x, y in stroke) for stroke in CAT)
    lines = "".join(f'<polyline points="{line}"/>' for line in points)
    svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1">'
    svg += f'<g fill="none" stroke="black" stroke-width=".01">{lines}</g></svg>'
    page = np.asarray(Image.fromarray(photograph(sheet(ruling="lines"))).resize((3000, 4000)))
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    for title, read, name, data, counts in [
        ("PNGs of 512 px", read_sketches, "a.png", encoded(canvas(size=(512, 512))), (30, 300)),
        ("SVGs", read_sketches, "a.svg", svg.encode(), (3, 30)),
        ("12-megapixel JPEG of a ruled page", read_sketches, "a.jpg", encoded(page, "JPEG"), [1]),
        ("photos of 32 px", read_photos, "b.png", encoded(noise[:, :, 0]), (10_000, 100_000)),
    ]:
        for count in counts:
            files = (copies(folder, name, data, n) for n in (count, 1))
            yield f"{count:,} {title}", read, *files
    strokes = [(stroke[::4] * 255).astype(int).T.tolist() for stroke in CAT]
    record = json.dumps({"drawing": strokes}, separators=",:") + "\n"
    (folder / "one.ndjson").write_text(record)
    for megabytes in (5, 50):
        path, count = folder / "many.ndjson", megabytes * 10**6 // len(record)
        path.write_text(record * count)
        yield (
            f"{megabytes} MB ndjson, {count:,} sketches",
            read_sketches,
            path,
            folder / "one.ndjson",
        )


def reading() -> None:
    from benchmarks.timing import print_row, seconds

    print_row("Input", "Seconds", "CPU seconds", "Added MB", header=True)
    fresh = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder:
        for title, *job in inputs(Path(folder)):
            with fresh() as pool:
                wall, cpu, megabytes = pool.submit(cost, *job).result()
            print_row(title, f"{wall:.2f}", f"{cpu:.2f}", f"{megabytes:.0f}")
        drawings = read_drawings([Path(folder, "one.ndjson")])
    for size in (32, 256, 1024):
        taken = seconds(partial(render, drawings, size, max(size / 85, 1.5)), 20)
        print(f"Rendering a sketch at {size} px: {1000 * taken:.2f} ms")


def extracting(sizes: list[int]) -> None:
    import torch

    from benchmarks.timing import machine, print_row, seconds
    from sketch_plugin.devices import best_device
    from tests.extractors.helpers import SPECS, build

    device = best_device()
    print(f"\nMilliseconds for 4 photos, forward and backward, in bfloat16: {machine()}\n")
    print_row("", *(f"{size} px" for size in sizes), header=True)
    for spec in SPECS:
        extractor = build(spec.name).to(device, memory_format=torch.channels_last)

        def work(size: int, extractor=extractor) -> None:
            photos = torch.randn(4, 3, size, size, device=device, requires_grad=True)
            extractor.in_precision(torch.bfloat16, photos).sum().backward()

        runs = ([seconds(partial(work, size)) for _ in range(4)][1:] for size in sizes)
        print_row(f"`{spec.name}`", *(f"{1000 * statistics.median(run):.1f}" for run in runs))


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["reading", "extracting"]))
@click.option("--size", "sizes", multiple=True, default=[32, 64, 256], help="For the extractors")
def main(only: str | None, sizes: list[int]) -> None:
    if only != "extracting":
        reading()
    if only != "reading":
        extracting(sizes)


if __name__ == "__main__":
    main()
