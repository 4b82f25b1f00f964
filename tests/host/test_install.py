import ast
import codecs
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.hooks.host import install as installer
from sketch_plugin.hooks.host.install import install, uninstall

from .processes import python

SMALLEST_TRAIN_PY = [
    "def setup_training_loop_kwargs(): pass",
    "def subprocess_fn(): pass",
    "def main(): print('trained')",
    "if __name__ == '__main__': main()",
]
LOCAL_EDITS = [
    "",
    "\f",
    "# caf\xe9 \u2028 \x85  ",
    "x = 1\t",
    'text = """\nif __name__ == "__main__":\n"""',
]


@st.composite
def train_py_sources(draw):
    lines = []
    for line in SMALLEST_TRAIN_PY:
        lines += [*draw(st.lists(st.sampled_from(LOCAL_EDITS), max_size=2)), line]
    text = "".join(line + draw(st.sampled_from(["\n", "\r\n"])) for line in lines)
    text = text.rstrip("\r\n") if draw(st.booleans()) else text
    encodings = [
        text.encode(),
        codecs.BOM_UTF8 + text.encode(),
        b"# coding: latin-1\n" + text.encode("latin-1", "replace"),
    ]
    return draw(st.sampled_from(encodings))


@pytest.fixture
def train_py(tmp_path):
    path = tmp_path / "train.py"
    path.write_text("\n".join(SMALLEST_TRAIN_PY))
    return path


@given(train_py_sources())
def test_removal_is_byte_exact_and_both_steps_can_be_repeated(source):
    with tempfile.TemporaryDirectory() as folder:
        checkout, train_py = Path(folder), Path(folder, "train.py")
        train_py.write_bytes(source)
        assert [install(checkout), install(checkout)] == [True, False]
        *_, attachment, _guard = ast.parse(train_py.read_bytes(), feature_version=(3, 7)).body
        assert "attach" in ast.unparse(attachment)
        assert [uninstall(checkout), uninstall(checkout)] == [True, False]
        assert train_py.read_bytes() == source
        assert list(checkout.iterdir()) == [train_py]


def test_added_lines_take_the_files_line_ending(train_py):
    train_py.write_bytes("\r\n".join(SMALLEST_TRAIN_PY).encode())
    install(train_py.parent)
    assert b"\n" not in train_py.read_bytes().replace(b"\r\n", b"")


def test_later_edits_survive_even_if_they_break_the_script(train_py):
    original = train_py.read_bytes()
    install(train_py.parent)
    train_py.write_bytes(b"import os\n" + train_py.read_bytes() + b"\ndef (")
    uninstall(train_py.parent)
    assert train_py.read_bytes() == b"import os\n" + original + b"\ndef ("


def test_install_replaces_another_versions_lines(train_py):
    install(train_py.parent)
    current = train_py.read_bytes()
    train_py.write_bytes(current.replace(b"globals()", b"vars()"))
    assert install(train_py.parent)
    assert train_py.read_bytes() == current


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes and symbolic links")
def test_links_and_modes_are_kept(train_py):
    target = train_py.rename(train_py.with_name("elsewhere.py"))
    target.chmod(0o750)
    train_py.symlink_to(target)
    for step in (install, uninstall):
        assert step(train_py.parent)
        assert train_py.is_symlink()
        assert target.stat().st_mode & 0o777 == 0o750


def test_installed_script_runs_without_the_package(train_py):
    install(train_py.parent)
    assert python("-I", "-S", train_py) == "trained\n"


def test_a_broken_package_is_not_hidden(train_py):
    install(train_py.parent)
    train_py.with_name("sketch_plugin.py").write_text("import lost_dependency")
    assert "lost_dependency" in python(train_py, status=1)


@pytest.mark.parametrize("name", ["install", "uninstall", "run"])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "there is no train.py"),
        ({"train.py": "def main(): pass"}, "does not define setup_training_loop_kwargs"),
        ({"train.py": "\n".join(SMALLEST_TRAIN_PY[:-1])}, "has no `if __name__"),
        ({"train.py": "def ("}, "not valid Python"),
        ({"train.py": "\0"}, "not valid Python"),
        ({"train.py": "", "gen_images.py": ""}, "stylegan3"),
        ({"train.py": "", "op/fused_act.py": ""}, "rosinality"),
        ({"train.py": "", "dnnlib/tflib/network.py": ""}, "TensorFlow"),
    ],
)
def test_other_folders_are_refused_untouched(command, tmp_path, name, files, cause):
    files = {tmp_path / path: text for path, text in (files | {"generate.py": ""}).items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    result = command(name, tmp_path / "generate.py" if name == "run" else tmp_path)
    (line,) = result.output.splitlines()
    assert result.exit_code == 1
    assert str(tmp_path) in line
    assert cause in line
    assert {path: path.read_text() for path in tmp_path.rglob("*.py")} == files


@pytest.mark.parametrize("name", ["install", "uninstall", "run"])
def test_a_missing_path_is_named(command, tmp_path, name):
    assert f"{tmp_path / 'typo'}: not a" in command(name, tmp_path / "typo").output


@pytest.mark.parametrize("name", ["install", "uninstall"])
@pytest.mark.parametrize("mark", [b"# >>>", b"# <<<"])
def test_damaged_marks_are_refused_untouched(command, train_py, name, mark):
    install(train_py.parent)
    damaged = train_py.read_bytes().replace(mark, b"#")
    train_py.write_bytes(damaged)
    assert "marks are damaged" in command(name, train_py.parent).output
    assert train_py.read_bytes() == damaged


def test_a_read_only_checkout_is_pointed_to_run(command, train_py, monkeypatch):
    def refuse(path, data):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(installer, "write_atomically", refuse)
    assert "(Permission denied); `sketchgan run`" in command("install", train_py.parent).output
