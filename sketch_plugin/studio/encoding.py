"""Pictures for the page. As data URLs, one reply holds all that a stroke changes."""

import base64
import io

from PIL import Image
from torch import Tensor

from sketch_plugin.pictures import tile

_SMALLEST_PREVIEW_PX, _LARGEST_PREVIEW_PX = 128, 512
_PENCIL_BLUE = (64, 144, 224)


def _encoded(image: Image.Image, kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **settings)
    return buffer.getvalue()


def _data_url(image: Image.Image, kind: str, **settings: int) -> str:
    data = base64.b64encode(_encoded(image, kind, **settings))
    return f"data:image/{kind};base64,{data.decode()}"


def png(picture: Tensor) -> bytes:
    """For [C, S, S] in [-1, 1]."""
    return _encoded(Image.fromarray(tile([picture[None]])), "png")


def preview_url(picture: Tensor) -> str:
    """Light enough to send by the dozen. Browsers enlarge a small one more crudely than this."""
    size = min(max(picture.shape[-1], _SMALLEST_PREVIEW_PX), _LARGEST_PREVIEW_PX)
    image = Image.fromarray(tile([picture[None]])).resize((size, size), Image.Resampling.BICUBIC)
    return _data_url(image, "jpeg", quality=92, subsampling=0)


def shadow_url(ink: Tensor) -> str:
    """For [S, S], 0 where it is clear and most where it is opaque. The blue suits either theme."""
    opacity = Image.fromarray((255 * ink / (ink.max() + 1e-6)).clamp(min=0).byte().numpy())
    image = Image.new("RGB", opacity.size, _PENCIL_BLUE)
    image.putalpha(opacity)
    return _data_url(image, "png", compress_level=1)
