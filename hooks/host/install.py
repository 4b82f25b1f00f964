"""Adds the plugin's lines to train.py and takes them out. Works on bytes, to alter nothing else."""

import re
from pathlib import Path

from sketch_plugin.errors import UserError
from sketch_plugin.files import write_atomically

from .checkout import check_checkout, find_main_guard, parse_script, read_script

_OPENING = b"# >>> sketch-plugin"
_CLOSING = b"# <<< sketch-plugin"
# Valid Python 3.7. Looking the package up, unlike catching ImportError, hides no broken install.
_BLOCK = (
    _OPENING + b": do not edit; `sketchgan uninstall` removes these lines",
    b"import importlib.util",
    b'if importlib.util.find_spec("sketch_plugin"):',
    b"    from sketch_plugin.hooks.host.attach import attach as _attach_sketch_plugin",
    b"    _attach_sketch_plugin(globals())",
    _CLOSING,
)
_ANY_BLOCK = re.compile(
    rb"(?<=[\r\n])%b(?:(?!%b).)*?%b[ \t]*(?:\r\n|\r|\n)" % (_OPENING, _OPENING, _CLOSING), re.DOTALL
)


def install(checkout: Path) -> bool:
    """Returns whether train.py had to change."""
    check_checkout(checkout)
    return _update(checkout / "train.py", _read_with_block(checkout / "train.py"))


def is_installed(checkout: Path) -> bool:
    """Whether `install` would leave train.py as it is. Raises where `install` would refuse."""
    check_checkout(checkout)
    return read_script(checkout / "train.py") == _read_with_block(checkout / "train.py")


def uninstall(checkout: Path) -> bool:
    """Returns whether train.py had to change. The lines come out even if the rest is broken."""
    train_py = checkout / "train.py"
    if train_py.is_file() and _update(train_py, _read_without_block(train_py)):
        return True
    check_checkout(checkout)
    return False


def _read_with_block(train_py: Path) -> bytes:
    source = _read_without_block(train_py)
    statements = parse_script(train_py, source)
    guard_line = statements[find_main_guard(statements)].lineno - 1
    lines = source.splitlines(keepends=True)
    line_above = lines[guard_line - 1]
    newline = line_above.removeprefix(line_above.rstrip(b"\r\n"))
    lines.insert(guard_line, newline.join(_BLOCK) + newline)
    return b"".join(lines)


def _read_without_block(train_py: Path) -> bytes:
    source = _ANY_BLOCK.sub(b"", read_script(train_py))
    if _OPENING in source or _CLOSING in source:
        raise UserError(
            f"{train_py}: the sketch-plugin marks are damaged; delete the plugin's lines by hand"
        )
    return source


def _update(train_py: Path, source: bytes) -> bool:
    if source == read_script(train_py):
        return False
    try:
        write_atomically(train_py.resolve(), source)  # A symbolic link stays one.
    except OSError as error:
        raise UserError(
            f"{train_py}: cannot be written ({error.strerror}); `sketchgan run` changes no file"
        ) from error
    return True
