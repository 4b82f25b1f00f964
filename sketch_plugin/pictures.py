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


def save_png(pixels: NDArray[np.uint8], path: Path) -> None:
    with atomic_writer(path) as file:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)


def tile(rows: Sequence[Tensor]) -> NDArray[np.uint8]:
    """Rows of [N, C, S, S] in [-1, 1] as one RGB picture. Short rows are filled with white."""
    size = rows[0].shape[-1]
    sheet = torch.ones(len(rows), size, max(len(row) for row in rows), size, 3)
    for line, row in zip(sheet, rows, strict=True):
        colours = row[:, :3] if row.shape[1] >= 3 else row[:, :1]
        line[:, : len(row)] = colours.permute(2, 0, 3, 1).cpu()
    pixels = (sheet * 127.5 + 128).clamp(0, 255).to(torch.uint8)
    return pixels.view(len(rows) * size, -1, 3).numpy()


def labelled_sheet(bands: Mapping[str, Tensor], cell_px: int, columns: int) -> NDArray[np.uint8]:
    """A band of pictures [N, C, S, S] under each title, every picture scaled to `cell_px`."""
    font, parts = ImageFont.load_default(max(cell_px // 5, 12)), []
    for title, pictures in bands.items():
        heading = Image.new("RGB", (columns * cell_px, max(cell_px // 3, 18)), "white")
        ImageDraw.Draw(heading).text((4, heading.height - 5), title, "black", font, anchor="ls")
        cells = tile(
            F.interpolate(pictures, cell_px, mode="bicubic", antialias=True).split(columns)
        )
        margin = ((0, 0), (0, heading.width - cells.shape[1]), (0, 0))
        parts += [np.asarray(heading), np.pad(cells, margin, constant_values=255)]
    return np.concatenate(parts)
