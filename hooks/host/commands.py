"""The commands that attach the plugin to a checkout. `sketchgan --help` loads this: no torch."""

from pathlib import Path

import click

from sketch_plugin.hookspecs import hookimpl

from .install import install, uninstall
from .script import run_script

_PATH = click.Path(path_type=Path)


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [install_command, uninstall_command, run_command]


@click.command("install")
@click.argument("checkout", type=_PATH)
def install_command(checkout: Path) -> None:
    """Add the sketch flags to a checkout's train.py.

    CHECKOUT is a folder holding stylegan2-ada-pytorch or a fork. A few marked lines are added.
    """
    outcome = "Installed" if install(checkout) else "Already installed"
    click.echo(f"{outcome} in {checkout / 'train.py'}; its --help lists the new flags.")


@click.command("uninstall")
@click.argument("checkout", type=_PATH)
def uninstall_command(checkout: Path) -> None:
    """Remove what install added, byte for byte."""
    outcome = "Removed from" if uninstall(checkout) else "Not installed in"
    click.echo(f"{outcome} {checkout / 'train.py'}.")


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("script", type=_PATH, metavar="CHECKOUT/SCRIPT.py")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARGS]...")
def run_command(script: Path, arguments: tuple[str, ...]) -> None:
    """Run a checkout's script with the plugin attached.

    No file is changed. Everything after the script's name goes to the script, --help included.
    """
    run_script(script, arguments)
