"""Settings that must precede torch's import, whenever a command gets to it."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


def import_torch_quickly() -> None:
    """For a process that is ours: a library has no business changing the collector."""
    # Large tensors then fault in 2 MB at a time. Where the kernel cannot, torch would warn.
    if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if _TorchImporter not in sys.meta_path:
        sys.meta_path.insert(0, _TorchImporter)


class _TorchImporter(SourceFileLoader):
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "torch" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        thresholds = gc.get_threshold()
        gc.set_threshold(0)
        try:
            super().exec_module(module)
            # What torch has made lives to the end. Frozen, it is passed over then too.
            gc.freeze()
        finally:
            gc.set_threshold(*thresholds)  # From here on, a cycle may hold GPU memory.
