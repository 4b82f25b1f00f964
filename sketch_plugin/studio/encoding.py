"""Pictures as data URLs, so that one reply holds all that a stroke changes."""

import base64
import io

from PIL import Image
from torch import Tensor

from sketch_plugin.pictures import tile

_SMALLEST_PREVIEW_PX, _LARGEST_PREVIEW_PX = 128, 512
_PENCIL_BLUE = (64, 144, 224)


def _data_url(image: Image.Image, kind: str, **settings: int) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind, **settings)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def exact_url(picture: Tensor) -> str:
    """For [C, S, S] in [-1, 1]."""
    return _data_url(Image.fromarray(tile([picture[None]])), "png", compress_level=1)


def preview_url(picture: Tensor) -> str:
    """The same, light enough to send by the dozen. Browsers enlarge more crudely than this."""
    size = min(max(picture.shape[-1], _SMALLEST_PREVIEW_PX), _LARGEST_PREVIEW_PX)
    image = Image.fromarray(tile([picture[None]])).resize((size, size), Image.Resampling.BICUBIC)
    return _data_url(image, "jpeg", quality=92, subsampling=0)


def shadow_url(ink: Tensor) -> str:
    """For [S, S] in [0, 1]: clear where there is none, in a blue that suits either theme."""
    opacity = Image.fromarray((255 * ink.clamp(0, 1)).byte().cpu().numpy())
    image = Image.new("RGB", opacity.size, _PENCIL_BLUE)
    image.putalpha(opacity)
    return _data_url(image, "png", compress_level=1)
