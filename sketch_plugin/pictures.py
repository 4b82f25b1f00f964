"""Tensors as picture files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from sketch_plugin.files import atomic_writer


def to_signed(pixels: Tensor) -> Tensor:
    """uint8 to the networks' [-1, 1]."""
    return pixels / 127.5 - 1


def to_levels(pictures: Tensor) -> Tensor:
    """[-1, 1] to uint8, rounded as the host rounds."""
    return (pictures.detach() * 127.5 + 128).clamp(0, 255).to(torch.uint8)


def to_pixels(pictures: Tensor) -> NDArray[np.uint8]:
    """[..., C, H, W] in [-1, 1] to uint8 [..., H, W, C]."""
    return to_levels(pictures).movedim(-3, -1).contiguous().cpu().numpy()


def to_rgb(pictures: Tensor) -> Tensor:
    """[N, C, H, W] with three channels: grey is repeated, and alpha dropped."""
    return pictures[:, :3] if pictures.shape[1] >= 3 else pictures[:, :1].expand(-1, 3, -1, -1)


def save_png(pixels: NDArray[np.uint8], path: Path) -> None:
    grey = pixels.shape[2:] == (1,)
    with atomic_writer(path) as file:
        Image.fromarray(pixels[..., 0] if grey else pixels).save(file, "PNG", compress_level=1)


def tile(rows: Sequence[Tensor]) -> NDArray[np.uint8]:
    """Rows of [N, C, S, S] in [-1, 1] as one RGB picture. Short rows are filled with white."""
    size = rows[0].shape[-1]
    sheet = np.full((len(rows), size, max(len(row) for row in rows), size, 3), 255, np.uint8)
    for line, row in zip(sheet, rows, strict=True):
        line[:, : len(row)] = to_pixels(to_rgb(row)).swapaxes(0, 1)
    return sheet.reshape(len(rows) * size, -1, 3)


def labelled_sheet(bands: Mapping[str, Tensor], cell_px: int, columns: int) -> NDArray[np.uint8]:
    """A band of pictures [N, C, S, S] under each title, every picture scaled to `cell_px`."""
    font, parts = ImageFont.load_default(max(cell_px // 5, 12)), []
    for title, pictures in bands.items():
        heading = Image.new("RGB", (columns * cell_px, max(cell_px // 3, 18)), "white")
        ImageDraw.Draw(heading).text(
            (4, heading.height * 3 // 4), title, "black", font, anchor="ls"
        )
        cells = tile(
            F.interpolate(pictures, cell_px, mode="bicubic", antialias=True).split(columns)
        )
        margin = ((0, 0), (0, heading.width - cells.shape[1]), (0, 0))
        parts += [np.asarray(heading), np.pad(cells, margin, constant_values=255)]
    return np.concatenate(parts)
