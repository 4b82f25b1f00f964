"""A stream of pictures into files, a grid, a titled sheet or a video; latents into an .npz.

A stream is an iterable of batches [n, C, H, W] in [-1, 1], drawn only as they are taken.
"""

import itertools
import math
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer
from sketch_plugin.pictures import labelled_sheet, save_png, to_pixels, to_rgb
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import batch_size
from torch_utils_ext.networks import Generator

# Below the size at which Pillow refuses to open a picture.
MAX_PIXELS = 1 << 27
_PENDING_PIXELS = 1 << 24
_CELL_PX, _LEAST_VIDEO_PX = (64, 256), 256
# Each format's filters and encoder. A palette for each frame lets a GIF stream; players take an
# untagged MP4 for either of two colour matrices.
_FORMATS = {
    "mp4": (
        "scale=out_color_matrix=bt709,format=yuv420p",
        "-c:v libx264 -preset veryfast -crf 18 -colorspace bt709 -movflags +faststart",
    ),
    "gif": ("split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1", "-loop 0"),
}


def draw(
    generator: Generator, chunks: Iterable[Tensor], noise_mode: str = "const"
) -> Iterator[Tensor]:
    """The stream for chunks of ws [n, num_ws, w_dim]."""
    if noise_mode not in ("const", "random", "none"):
        raise UserError(f"--noise-mode is const, random or none, not {noise_mode!r}")
    for ws in chunks:
        for batch in ws.split(batch_size(generator)):
            yield generator.synthesis(batch, noise_mode)


def _counted(stream: Iterable[Tensor], total: int, folder: Path) -> Iterator[Tensor]:
    with progress_bar(desc="Drawing", total=total, unit=" pictures", delay=1) as bar:
        for batch in stream:
            folder.mkdir(parents=True, exist_ok=True)  # Only now, so that bad input leaves none.
            yield batch
            bar.update(len(batch))


def _check_fits(count: int, cell_pixels: int) -> None:
    if count * cell_pixels > MAX_PIXELS:
        most = MAX_PIXELS // cell_pixels
        raise UserError(f"{count} pictures are too many for one file, which holds {most}")


def save_files(stream: Iterable[Tensor], names: Sequence[str], outdir: Path) -> list[Path]:
    """A PNG each. Threads compress them while the next batch is drawn."""
    paths = [outdir / f"{name}.png" for name in names]
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor() as pool:
        pictures = (
            each for batch in _counted(stream, len(paths), outdir) for each in to_pixels(batch)
        )
        for pixels, path in zip(pictures, paths, strict=True):
            pending.append(pool.submit(save_png, pixels, path))
            if len(pending) > min(_PENDING_PIXELS // pixels[..., 0].size, 256):
                pending.popleft().result()
        for future in pending:
            future.result()
    return paths


def save_grid(stream: Iterable[Tensor], count: int, path: Path) -> Path:
    """Row by row, at full size, in a grid that is about square."""
    pictures = (each for batch in _counted(stream, count, path.parent) for each in to_pixels(batch))
    first = next(pictures)
    height, width, channels = first.shape
    _check_fits(count, height * width)
    columns = min(math.ceil(math.sqrt(count * height / width)), count)
    grid = np.full((math.ceil(count / columns), height, columns, width, channels), 255, np.uint8)
    for index, pixels in enumerate(itertools.chain([first], pictures)):
        grid[index // columns, :, index % columns] = pixels
    save_png(grid.reshape(-1, columns * width, channels), path)
    return path


def save_sheet(
    stream: Iterable[Tensor], titles: Sequence[str], rows: int, columns: int, path: Path
) -> Path:
    """`rows` by `columns` pictures under each title, at a size that a screen shows well."""
    count, cells = len(titles) * rows * columns, []
    for batch in _counted(stream, count, path.parent):
        cell_px = int(np.clip(batch.shape[-1], *_CELL_PX))
        _check_fits(count, cell_px**2)
        cells.append(F.interpolate(batch, cell_px, mode="bicubic", antialias=True).cpu())
    bands = dict(zip(titles, torch.cat(cells).split(rows * columns), strict=True))
    save_png(labelled_sheet(bands, cell_px, columns), path)
    return path


def save_video(stream: Iterable[Tensor], count: int, fps: float, path: Path) -> Path:
    """An MP4 or a GIF, by the suffix. Small pictures are enlarged by repeating their pixels."""
    kind = path.suffix[1:]
    if kind not in _FORMATS:
        raise UserError(f"--format is {' or '.join(_FORMATS)}, not {kind!r}")
    # Browsers slow down a GIF whose frames last under 20 ms.
    most = 50 if kind == "gif" else 240
    if not 1 <= fps <= most:
        raise UserError(f"--fps runs from 1 to {most} for {kind}")
    batches = (to_pixels(to_rgb(batch)) for batch in _counted(stream, count, path.parent))
    first = next(batches)
    size = first.shape[1]
    filters, encoder = _FORMATS[kind]
    # ffmpeg is run directly because imageio's writer does not notice when it fails.
    with atomic_writer(path) as file:
        command = [
            imageio_ffmpeg.get_ffmpeg_exe(),
            *f"-v error -y -f rawvideo -pix_fmt rgb24 -s {size}x{size} -r {fps} -i -".split(),
            *("-vf", f"scale={max(size, _LEAST_VIDEO_PX)}:-1:flags=neighbor,{filters}"),
            *(*encoder.split(), "-f", kind, f"file:{file.name}"),
        ]
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg,
        ):
            assert ffmpeg.stdin
            ffmpeg.stdin.writelines(batch.data for batch in itertools.chain([first], batches))
        if ffmpeg.returncode:
            raise UserError(f"{path}: ffmpeg could not write it")
    return path


def save_arrays(path: Path, **arrays: Tensor) -> None:
    """As an .npz, which `inputs.read_arrays` reads."""
    with atomic_writer(path) as file:
        np.savez(file, allow_pickle=False, **{k: v.cpu().numpy() for k, v in arrays.items()})
