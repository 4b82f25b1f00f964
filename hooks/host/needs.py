"""What `sketchgan doctor` says of a checkout. It is read, never run."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from sketch_plugin.doctor import Finding
from sketch_plugin.errors import UserError
from sketch_plugin.training.console import command_line

from .checkout import parse_script, read_script
from .install import is_installed

_PACKAGES = ("dnnlib", "metrics", "torch_utils", "training")
_HINTS = {"pkg_resources": 'pkg_resources (pip install "setuptools<82")'}


def checkout_needs(checkout: Path) -> Iterator[Finding]:
    train_py = checkout / "train.py"
    try:
        installed = is_installed(checkout)
    except UserError as error:
        yield Finding("FAULT", error.message)
        return
    if installed:
        yield Finding("ok", f"{train_py} has the sketch flags, when {sys.executable} runs it")
    else:
        remedy = command_line("sketchgan", "install", checkout)
        yield Finding("note", f"{train_py} lacks this version's lines; add them with: {remedy}")
    if absent := [name for name in _PACKAGES if not (checkout / name).is_dir()]:
        yield Finding("FAULT", f"{checkout} has no folder {', '.join(absent)}: clone it again")
        return
    essential = {
        train_py,
        *(path for name in _PACKAGES for path in checkout.glob(f"{name}/**/*.py")),
    }
    for path in sorted(essential.union(checkout.glob("*.py"))):
        if problem := _import_problem(path, checkout):
            yield Finding("FAULT" if path in essential else "note", problem)


def _import_problem(path: Path, checkout: Path) -> str | None:
    try:
        statements = parse_script(path, read_script(path))
    except UserError as error:
        return error.message
    names = set()
    for node in statements:  # An import inside `try` or a function is one that it can do without.
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    own = {entry.stem for entry in checkout.iterdir()}
    foreign = sorted({name.partition(".")[0] for name in names} - own)
    missing = [_HINTS.get(name, name) for name in foreign if not importlib.util.find_spec(name)]
    return f"{path} imports {', '.join(missing)}, which this Python lacks" if missing else None
