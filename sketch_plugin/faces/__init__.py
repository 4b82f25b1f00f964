"""DeepFaceDrawing (Chen et al., 2020): a sketch of a face to a photo. See `docs/faces.md`."""

from sketch_plugin.faces.layout import COMPONENTS
from sketch_plugin.faces.model import FaceModel

__all__ = ["COMPONENTS", "FaceModel"]
