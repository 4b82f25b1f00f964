"""Where both routes meet. Installed copies of train.py import `attach` from here by name."""

import os
from functools import partial
from types import ModuleType
from typing import Any

from sketch_plugin.cli import escape_unprintable_text
from sketch_plugin.errors import UserError

from .checkout import TRAINING_SEAMS
from .cures import apply_cures
from .patching import patch_on_import

_ATTACHED = "_sketch_plugin_attached"
_OPS = ("bias_act", "upfirdn2d")


def _serve(op: str, module: ModuleType) -> None:
    from . import kernels

    if hasattr(module, op):  # A fork may have replaced it.
        getattr(kernels, f"serve_{op}")(module)


def attach(namespace: dict[str, Any]) -> None:
    """Attaches to a host script's globals, after its definitions and before it calls them."""
    if namespace.get(_ATTACHED):
        return
    namespace[_ATTACHED] = True
    escape_unprintable_text()
    apply_cures()
    if os.environ.get("SKETCHGAN_HOST_KERNELS") != "0":
        patch_on_import({f"torch_utils.ops.{op}": partial(_serve, op) for op in _OPS})
    if "torch" in namespace:
        from .cpu import move_script_to_cpu_if_needed

        move_script_to_cpu_if_needed(namespace)
    if namespace.keys() >= TRAINING_SEAMS:
        from .flags import add_flags

        try:
            add_flags(namespace)
        except UserError as error:  # A broken plugin. click is not running yet, to show it.
            error.show()
            raise SystemExit(error.exit_code) from error
