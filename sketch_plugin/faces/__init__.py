"""DeepFaceDrawing (Chen et al., 2020): a sketch of a face to a photo. See `docs/faces.md`."""

from typing import TYPE_CHECKING, Any

from sketch_plugin.faces.layout import COMPONENTS

if TYPE_CHECKING:
    from sketch_plugin.faces.model import FaceModel

__all__ = ["COMPONENTS", "FaceModel"]


def __getattr__(name: str) -> Any:
    # Late, since `sketchgan --help` reads this package's settings and must not wait for torch.
    if name != "FaceModel":
        raise AttributeError(name)
    from sketch_plugin.faces.model import FaceModel

    return FaceModel
