"""SVG is drawn, then traced like any canvas. Nothing but the SVG itself is read."""

import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import psutil

from sketch_plugin import limits
from sketch_plugin.errors import BadInput

from .decoding import WORKING_SIDE, decode
from .drawing import Placement
from .tracing import trace

# resvg takes any link that it cannot parse as a data URL for a path.
_EMBEDDED = re.compile(r"data:[\w/.+;= -]*,")
_INVALID = 3
# faulthandler's timer needs no GIL, and ends the process even if its parent has been killed.
_DRAW = f"""
import faulthandler, sys, resvg_py
faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
try:
    sys.stdout.buffer.write(resvg_py.svg_to_bytes(
        sys.stdin.buffer.read().decode(),
        width={WORKING_SIDE}, height={WORKING_SIDE}, dpi=96, skip_system_fonts=True,
    ))
except ValueError as error:
    sys.stdout.buffer.write(str(error).encode())
    sys.exit({_INVALID})
"""


def trace_svg(data: bytes, placement: Placement) -> np.ndarray:
    limits.require_at_most(len(data), limits.SVG_BYTES, "bytes of SVG", "export it as PNG")
    try:
        root = ElementTree.fromstring(data)
        _check_depth(root)
        _drop_linked_images(root)
        png = _drawn(ElementTree.tostring(root, encoding="utf-8"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadInput(f"is not a valid SVG ({error}); export it again") from error
    has_canvas = "viewBox" in root.attrib or not root.get("width", "%").endswith("%")
    return trace(decode(png), "fit" if placement == "auto" and not has_canvas else placement)


def _check_depth(root: ElementTree.Element) -> None:
    level = [root]
    for _ in range(limits.SVG_DEPTH):
        level = [inner for element in level for inner in element]
    if level:
        raise BadInput(f"nests elements over {limits.SVG_DEPTH} deep; export it as PNG")


def _drop_linked_images(root: ElementTree.Element) -> None:
    """resvg opens any path that an image links to. Nothing else leads out of the file."""
    for element in root.iter():
        if element.tag.lower().endswith("image"):  # <image> and <feImage>
            element.attrib = {
                key: value
                for key, value in element.attrib.items()
                if not key.endswith("href") or _EMBEDDED.match(value)
            }


def _drawn(svg: bytes) -> bytes:
    """A PNG, made in a process of its own.

    A few lines of masks, patterns, filters or embedded images can overflow resvg's stack, or take
    any amount of time or memory, and nothing short of drawing them tells which will.
    """
    command = [sys.executable, "-P", "-c", _DRAW, str(limits.SVG_DRAWING_SECONDS)]
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
        source.write(svg)
        source.seek(0)
        with psutil.Popen(command, stdin=source, stdout=output, stderr=subprocess.DEVNULL) as child:
            status = _watched(child)
        output.seek(0)
        result = output.read()
    if status == _INVALID:
        raise ValueError(result.decode())
    if status:
        raise BadInput(
            f"cannot be drawn within {limits.SVG_DRAWING_SECONDS} s and "
            f"{limits.SVG_DRAWING_BYTES // limits.MB:,} MB; export it as PNG"
        )
    return result


def _watched(child: psutil.Popen) -> int | None:
    """Its exit status. It is killed if it outgrows the limit."""
    while True:
        with suppress(psutil.TimeoutExpired):
            return child.wait(0.05)
        with suppress(psutil.Error):
            # On Windows, a virtual environment's python.exe only starts the real one.
            for process in (child, *child.children()):
                if process.memory_info().rss > limits.SVG_DRAWING_BYTES:
                    process.kill()
