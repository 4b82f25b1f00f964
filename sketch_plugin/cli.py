"""The `sketchgan` command. Its subcommands all come from plugins."""

import io
import sys
from functools import cached_property
from typing import Any

import click

from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.plugins import survey_plugins
from sketch_plugin.quick_start import import_torch_quickly


def escape_unprintable_text() -> None:
    """Redirected output on Windows has a code page, which may lack the letters of a file's name."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class _PluginGroup(click.Group):
    @cached_property
    def _survey(self) -> tuple[dict[str, click.Command], list[UserError]]:
        manager, faults = survey_plugins("sketchgan_commands")
        lists = reversed(manager.hook.sketchgan_commands())
        return {str(command.name): command for commands in lists for command in commands}, faults

    def list_commands(self, ctx: click.Context) -> list[str]:
        commands, _ = self._survey
        return sorted(commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        commands, faults = self._survey
        # The doctor is for just such a case, and reports every fault.
        if faults and not (cmd_name == "doctor" and cmd_name in commands):
            raise faults[0]
        return commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        import_torch_quickly()
        escape_unprintable_text()
        with reported_plainly():
            return super().invoke(ctx)


@click.group("sketchgan", cls=_PluginGroup)
@click.version_option(package_name="sketch-plugin")
def main() -> None:
    """Retune a StyleGAN2 pickle from a few hand sketches."""
