"""SVG is drawn, then traced like any canvas. Nothing but the SVG itself is read."""

from xml.etree import ElementTree

import numpy as np
import resvg_py

from . import limits
from .decoding import WORKING_SIDE, decode
from .drawing import BadSketch, Placement
from .tracing import trace


def trace_svg(data: bytes, placement: Placement) -> np.ndarray:
    limits.require_at_most(len(data), limits.SVG_BYTES, "bytes of SVG", "export it as PNG")
    try:
        root = ElementTree.fromstring(data)
        _check_depth(root)
        _drop_linked_images(root)
        png = resvg_py.svg_to_bytes(
            ElementTree.tostring(root, encoding="unicode"),
            width=WORKING_SIDE,
            height=WORKING_SIDE,
            dpi=96,
            skip_system_fonts=True,
        )
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadSketch(f"is not a valid SVG ({error}); export it again") from error
    has_canvas = "viewBox" in root.attrib or not root.get("width", "%").endswith("%")
    return trace(decode(png), "fit" if placement == "auto" and not has_canvas else placement)


def _check_depth(root: ElementTree.Element) -> None:
    level = [root]
    for _ in range(limits.SVG_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise BadSketch(f"nests elements over {limits.SVG_DEPTH} deep; ungroup them")


def _drop_linked_images(root: ElementTree.Element) -> None:
    """resvg opens any path that an image links to. Other elements link only within the file."""
    for element in root.iter():
        if element.tag.lower().endswith("image"):  # <image> and <feImage>
            element.attrib = {
                key: value
                for key, value in element.attrib.items()
                if not key.endswith("href") or value.startswith("data:image/")
            }
