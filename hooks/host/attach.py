"""Where both routes meet. Installed copies of train.py import `attach` from here by name."""

from typing import Any

from .checkout import TRAINING_SEAMS
from .cures import apply_cures

_ATTACHED = "_sketch_plugin_attached"


def attach(namespace: dict[str, Any]) -> None:
    """Attaches to a host script's globals, after its definitions and before it calls them."""
    if namespace.get(_ATTACHED):
        return
    namespace[_ATTACHED] = True
    apply_cures()
    if "torch" in namespace:
        from .cpu import move_script_to_cpu_if_needed

        move_script_to_cpu_if_needed(namespace)
    if namespace.keys() >= TRAINING_SEAMS:
        from .flags import add_flags

        add_flags(namespace)
