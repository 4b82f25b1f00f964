"""SVG is drawn, then traced like any canvas. Nothing but the SVG itself is read."""

import re
from xml.etree import ElementTree

import numpy as np
import resvg_py

from . import limits
from .decoding import WORKING_SIDE, decode
from .drawing import BadSketch, Placement
from .tracing import trace

_URL_ID = re.compile(r"""url\(\s*["']?#([^"')\s]+)""")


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
    """resvg recurses through children and links alike, and a long chain overflows its stack."""
    by_id = {element.get("id"): element for element in root.iter()}

    def below(element: ElementTree.Element) -> list[ElementTree.Element]:
        ids = [value[1:] for key, value in element.items() if key.endswith("href")]
        ids += _URL_ID.findall(" ".join(element.attrib.values()))
        return [*element, *(by_id[name] for name in ids if name in by_id)]

    level = {root}
    for _ in range(limits.SVG_DEPTH):
        level = {inner for element in level for inner in below(element)}
    if level:
        raise BadSketch(f"nests or links elements over {limits.SVG_DEPTH} deep; export it as PNG")


def _drop_linked_images(root: ElementTree.Element) -> None:
    """resvg opens any path that an image links to. Other elements link only within the file."""
    for element in root.iter():
        if element.tag.lower().endswith("image"):  # <image> and <feImage>
            element.attrib = {
                key: value
                for key, value in element.attrib.items()
                if not key.endswith("href") or value.startswith("data:image/")
            }
