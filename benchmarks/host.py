"""The host as a peer: its modules, with its own CUDA extensions proven to have loaded."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

from sketch_plugin.hooks.host.cures import apply_cures


def host_modules(checkout: Path) -> SimpleNamespace:
    sys.path.insert(0, str(checkout.resolve()))
    apply_cures()
    names = ["torch_utils.ops.bias_act", "torch_utils.ops.upfirdn2d", "torch_utils.ops.fma"]
    found = {n.split(".")[-1]: importlib.import_module(n) for n in [*names, "training.networks"]}
    for name in ("bias_act", "upfirdn2d") if torch.cuda.is_available() else ():
        found[name]._init()
        assert found[name]._plugin is not None, f"the host's {name} extension did not build"
    return SimpleNamespace(**found)
