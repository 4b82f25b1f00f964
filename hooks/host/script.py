"""Runs a host script as Python would, attaching the plugin just before its main guard."""

import ast
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from sketch_plugin.errors import UserError

from .attach import attach
from .checkout import check_checkout, find_main_guard, parse_script, read_script
from .cures import apply_cures
from .scoring import SCORING_SEAMS, add_sketch_metric

SCRIPT_VARIABLE = "SKETCHGAN_RUNNING_SCRIPT"


def run_script(script: Path, arguments: Sequence[str]) -> None:
    """Makes the script this process's main program, for good."""
    if not script.is_file():
        raise UserError(f"{script}: not a file; name a script, as in CHECKOUT/generate.py")
    check_checkout(script.parent)
    sys.argv = [str(script), *arguments]
    script = script.absolute()
    sys.path.insert(0, str(script.parent))
    main = sys.modules["__main__"] = ModuleType("__main__")
    # multiprocessing starts a child by running the module that this spec names.
    main.__spec__ = importlib.util.find_spec(".spawned", __package__)
    os.environ[SCRIPT_VARIABLE] = str(script)
    execute_attached(script, vars(main))


def execute_attached(script: Path, namespace: dict[str, Any]) -> None:
    def execute(statements: list[ast.stmt]) -> None:
        exec(compile(ast.Module(statements, type_ignores=[]), script, "exec"), namespace)

    sys.dont_write_bytecode = True  # Leaves no __pycache__ in the checkout.
    namespace["__file__"] = str(script)
    statements = parse_script(script, read_script(script))
    guard = find_main_guard(statements)
    apply_cures()  # A script with no guard does all its work before `attach`.
    execute(statements[:guard])
    attach(namespace)
    if namespace.keys() >= SCORING_SEAMS:
        add_sketch_metric(namespace)
    execute(statements[guard:])
