"""What to do with a model: generate, interpolate, edit, project and blend."""

from sketch_plugin.latents.blending import blend, save_blend
from sketch_plugin.latents.editing import edit, show_directions
from sketch_plugin.latents.ganspace import Edit
from sketch_plugin.latents.generating import generate
from sketch_plugin.latents.interpolating import interpolate
from sketch_plugin.latents.projecting import Projection, project

__all__ = [
    "Edit",
    "Projection",
    "blend",
    "edit",
    "generate",
    "interpolate",
    "project",
    "save_blend",
    "show_directions",
]
