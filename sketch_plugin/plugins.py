"""Finds the installed plugins."""

from collections.abc import Iterable, Sequence
from importlib.metadata import EntryPoint, entry_points

import pluggy

from sketch_plugin import hookspecs
from sketch_plugin.errors import UserError


def load_plugins(extra: Iterable[object] = ()) -> pluggy.PluginManager:
    """A fresh manager with every installed plugin, then the `extra` ones."""
    manager, faults = survey_plugins()
    if faults:
        raise faults[0]
    for plugin in extra:
        manager.register(plugin)
    return manager


def survey_plugins(*tried_hooks: str) -> tuple[pluggy.PluginManager, list[UserError]]:
    """A manager with the installed plugins that work, and an error for each that does not.

    To work, a plugin must also answer `sketchgan_options` and these other hooks of no arguments.
    """
    manager, faults = _empty_manager(), []
    for entry in entry_points(group=hookspecs.PROJECT):
        try:
            manager.register(_tried(entry, ["sketchgan_options", *tried_hooks]), entry.value)
        except Exception as error:
            package = entry.dist.name if entry.dist else entry.name
            fault = UserError(
                f"the plugin {entry.value} failed to load ({error!r}); "
                f"repair or uninstall its package, {package}"
            )
            fault.__cause__ = error
            faults.append(fault)
    return manager, faults


def _tried(entry: EntryPoint, hooks: Sequence[str]) -> object:
    """Alone in a manager, so that whatever fails is this plugin's doing."""
    plugin, alone = entry.load(), _empty_manager()
    alone.register(plugin, entry.value)
    alone.check_pending()
    for hook in hooks:
        getattr(alone.hook, hook)()
    return plugin


def _empty_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    return manager
