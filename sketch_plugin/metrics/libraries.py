"""Libraries that import torchvision, which breaks when it was built for another torch."""

from importlib import import_module
from types import ModuleType

from sketch_plugin.errors import UserError


def imported(module: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except Exception as error:
        raise UserError(f"{purpose} needs {module} ({error!r}); see `sketchgan doctor`") from error
