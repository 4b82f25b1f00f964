"""Opens a user's image, within the limit on pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pillow_heif
from PIL import Image

from sketch_plugin import limits
from sketch_plugin.errors import BadInput, is_out_of_memory

# Pillow goes by content, and would hand PostScript under any name to Ghostscript.
_FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "HEIF", "AVIF"]

pillow_heif.register_heif_opener()
# Pillow warns below our own limit on pixels.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


@contextmanager
def opened_image(data: bytes) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so a failure within the block is put down to the file too."""
    limit, fix = limits.IMAGE_PIXELS, "scale it down"
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        limits.require_at_most(image.width * image.height, limit, "px", fix)
        yield image
    except Image.DecompressionBombError as error:
        raise BadInput(f"is over the limit of {limit:,} px; {fix}") from error
    except Exception as error:  # Damaged bytes can raise nearly anything.
        if isinstance(error, BadInput) or is_out_of_memory(error):
            raise
        raise BadInput(
            "is damaged or not an image: no readable photo or drawing is in it"
        ) from error
