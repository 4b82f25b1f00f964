"""The built-in photo-to-sketch extractors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sketch_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    from sketch_plugin.extractors import ExtractorSpec


@hookimpl
def sketchgan_extractors() -> list[ExtractorSpec]:
    # Imported late because `sketchgan --help` loads this module and must not wait for torch.
    from sketch_plugin.extractors.builtin import BUILTIN_SPECS

    return list(BUILTIN_SPECS)
