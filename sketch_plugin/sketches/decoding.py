"""Image bytes to an upright, opaque RGB picture of a size that suits tracing."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from sketch_plugin.images import opened_image

WORKING_SIDE = 1024
# Smaller pictures are enlarged, so that their centre lines fall between the original pixels.
_SMALLEST_SIDE = 512


def decode(data: bytes) -> np.ndarray:
    """uint8 [H, W, 3], the longer side from 512 to `WORKING_SIDE`."""
    with opened_image(data) as image:
        # JPEG can decode straight to a fraction of its size, several times faster.
        image.draft(None, _scaled(image.size, WORKING_SIDE * 3 // 4))
        ImageOps.exif_transpose(image, in_place=True)
        pixels = np.asarray(_resized(_eight_bit(image)))
    return _flatten(pixels) if pixels.shape[2] == 4 else pixels


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # `convert` would clip these at 255 instead of scaling them.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(min=0)
        image = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _resized(image: Image.Image) -> Image.Image:
    side = min(max(*image.size, _SMALLEST_SIDE), WORKING_SIDE)
    resample = Image.Resampling.BICUBIC if side > max(image.size) else Image.Resampling.HAMMING
    return image.resize(_scaled(image.size, side), resample, reducing_gap=1.5)


def _scaled(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    width, height = (max(1, round(side * longer_side / max(size))) for side in size)
    return width, height


def _flatten(rgba: np.ndarray) -> np.ndarray:
    backdrop = Image.new("RGB", rgba.shape[1::-1], _backdrop_colour(rgba))
    image = Image.fromarray(rgba)
    backdrop.paste(image, mask=image)
    return np.asarray(backdrop)


def _backdrop_colour(rgba: np.ndarray) -> tuple[int, ...]:
    """A colour against which the strokes show, and a painted background does not."""
    alpha = cv2.extractChannel(rgba, 3)
    painted = (alpha > alpha.max() // 2).view(np.uint8)
    if painted.mean() > 0.5:
        colours = rgba[::3, ::3][painted[::3, ::3] > 0, :3]
        if colours.size and np.ptp(colours, axis=0).max() > 32:  # Not one plain silhouette.
            return tuple(int(channel) for channel in np.median(colours, axis=0))
    # Only paint that borders on transparency counts: white inside an outline is a fill.
    rim = rgba[painted > cv2.erode(painted, np.ones((3, 3), np.uint8)), :3]
    pale = rim.size and (rim.min(axis=1) > 200).mean() > 0.3
    return (0, 0, 0) if pale else (255, 255, 255)
