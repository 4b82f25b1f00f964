"""The `sketchgan` command. Its subcommands all come from plugins."""

from functools import cached_property
from typing import Any

import click

from sketch_plugin.errors import reported_plainly
from sketch_plugin.plugins import load_plugins


class _PluginGroup(click.Group):
    @cached_property
    def _plugin_commands(self) -> dict[str, click.Command]:
        lists = reversed(load_plugins().hook.sketchgan_commands())
        return {str(command.name): command for commands in lists for command in commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._plugin_commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._plugin_commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        with reported_plainly():
            return super().invoke(ctx)


@click.group("sketchgan", cls=_PluginGroup)
@click.version_option(package_name="sketch-plugin")
def main() -> None:
    """Retune a StyleGAN2 pickle from a few hand sketches."""
