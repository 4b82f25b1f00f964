import json

import pytest

from sketch_plugin.hooks.host.install import install

from .processes import python, sketchgan


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_arguments_and_exit_status_pass_through_and_no_file_changes(imitation_checkout):
    script = imitation_checkout / "echo.py"
    script.write_text(
        "import dnnlib, json, sys\n"
        "print(json.dumps([__name__, __file__, sys.argv, 'torch' in sys.modules]))\n"
        "if __name__ == '__main__': sys.exit(7)"
    )
    before = contents(imitation_checkout)
    arguments = ["--help", "-n", "--", "two words", "--seed=-1", ""]
    output = sketchgan("run", "echo.py", *arguments, cwd=imitation_checkout, status=7)
    assert json.loads(output) == ["__main__", str(script), ["echo.py", *arguments], False]
    assert contents(imitation_checkout) == before


def test_help_is_the_scripts_own(imitation_checkout):
    assert "Usage: train.py" in sketchgan("run", imitation_checkout / "train.py", "--help")


@pytest.mark.parametrize(("installed", "through_run"), [(True, False), (False, True), (True, True)])
def test_flags_are_added_once_between_defining_main_and_calling_it(
    imitation_checkout, installed, through_run
):
    train_py = imitation_checkout / "train.py"
    train_py.write_text("""
import sys, types
sys.modules["sketch_plugin.hooks.host.flags"] = types.SimpleNamespace(
    add_flags=lambda namespace: print("flags for", namespace["main"].__name__)
)
def setup_training_loop_kwargs(): pass
def subprocess_fn(): pass
def main(): print("called")
if __name__ == "__main__": main()
""")
    if installed:
        install(imitation_checkout)
    output = sketchgan("run", train_py) if through_run else python(train_py)
    assert output.splitlines() == ["flags for main", "called"]
