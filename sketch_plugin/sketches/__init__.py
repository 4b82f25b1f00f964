"""Sketch files in, uniform line drawings out. `docs/sketches.md` describes the behaviour."""

from .drawing import Drawing, Placement
from .reading import read_drawings
from .rendering import render

__all__ = ["Drawing", "Placement", "read_drawings", "render"]
