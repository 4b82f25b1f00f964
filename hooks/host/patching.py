"""Two ways to change what a host module does without editing it or the libraries it uses."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

Patch = Callable[[ModuleType], None]

_patches: dict[str, list[Patch]] = {}


def override(namespace: dict[str, Any], replacements: Mapping[str, object]) -> None:
    """Changes what dotted names such as `torch.cuda.Event` mean in one namespace alone."""
    for dotted_name, replacement in replacements.items():
        name, _, rest = dotted_name.partition(".")
        if name in namespace:  # A fork may have dropped the import.
            namespace[name] = _overlaid(namespace[name], rest, replacement)


def _overlaid(original: object, dotted_name: str, replacement: object) -> object:
    if not dotted_name:
        return replacement
    name, _, rest = dotted_name.partition(".")
    overlay = _Overlay(original)
    setattr(overlay, name, _overlaid(getattr(original, name), rest, replacement))
    return overlay


class _Overlay:
    def __init__(self, original: object) -> None:
        self.__original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__original, name)


def patch_on_import(patches: Mapping[str, Patch]) -> None:
    """Patches each named module now if it is loaded, and otherwise when it is.

    Waiting means that no script pays for importing modules that it does not use.
    """
    if _PatchingImporter not in sys.meta_path:
        sys.meta_path.insert(0, _PatchingImporter)
    for name, patch in patches.items():
        _patches.setdefault(name, []).append(patch)
        if name in sys.modules:
            patch(sys.modules[name])


class _PatchingImporter(SourceFileLoader):
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _patches else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for patch in _patches[self.name]:
            patch(module)
