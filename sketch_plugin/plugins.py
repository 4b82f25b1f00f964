"""Finds the installed plugins."""

from collections.abc import Iterable
from importlib.metadata import entry_points

import pluggy

from sketch_plugin import hookspecs
from sketch_plugin.errors import UserError


def load_plugins(extra: Iterable[object] = ()) -> pluggy.PluginManager:
    """A fresh manager with every installed plugin, then the `extra` ones."""
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    for entry in entry_points(group=hookspecs.PROJECT):
        try:
            manager.register(entry.load(), entry.value)
            manager.check_pending()
        except Exception as error:
            raise UserError(f"the plugin {entry.value} failed to load: {error!r}") from error
    for plugin in extra:
        manager.register(plugin)
    return manager
