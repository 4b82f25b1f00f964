import click
import pytest
from click.testing import CliRunner

from sketch_plugin.hooks.host.commands import sketchgan_commands

from .processes import IMITATION, copy_checkout


@pytest.fixture
def imitation_checkout(tmp_path):
    """A private copy of `imitation/`, which has the host's seams and faults but not its code."""
    return copy_checkout(IMITATION, tmp_path / "checkout")


@pytest.fixture
def command():
    """Invokes one of the adapter's commands in this process; `run` only if it will refuse."""
    group = click.Group(commands=sketchgan_commands())
    return lambda *arguments: CliRunner().invoke(group, list(map(str, arguments)))
