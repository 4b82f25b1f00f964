"""From what the user typed, in any interface, to checked values."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
import pluggy
from click.core import ParameterSource

from sketch_plugin.errors import UserError
from sketch_plugin.training.config import TrainConfig, builtin_options, flag

# The options that hold a path, and how to tell that a value is one rather than a name or a URL.
_PATHS: dict[str, Callable[[Path], bool]] = {
    **dict.fromkeys(["outdir", "data", "sketch_data", "sketch_colour"], bool),
    "resume": Path.exists,
    "sketch_extractor": Path.is_file,
}


def added_options(plugins: pluggy.PluginManager) -> list[click.Option]:
    return [option for options in plugins.hook.sketchgan_options() for option in options]


def all_options(plugins: pluggy.PluginManager) -> list[click.Option]:
    return builtin_options() + added_options(plugins)


def typed_options(ctx: click.Context) -> dict[str, Any]:
    """The options that stand on the command line."""
    return {
        name: value
        for name, value in ctx.params.items()
        if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
    }


def checked(options: Mapping[str, Any], plugins: pluggy.PluginManager) -> dict[str, Any]:
    """Converted and range-checked, with None dropped and paths made absolute."""
    known = {option.name: option for option in all_options(plugins)}
    builtin = {entry.name for entry in fields(TrainConfig)}
    ctx = click.Context(click.Command("train"))
    given = {}
    for name, value in options.items():
        if name not in known:
            raise UserError(f"{flag(name)} is not an option of this kind of training")
        if value is not None:
            # As text, a value from Python meets exactly the checks that a typed one does.
            if name in builtin:
                names = name == "metrics" and isinstance(value, list | tuple)
                value = ",".join(map(str, value)) if names else str(value)
            try:
                given[name] = known[name].type_cast_value(ctx, value)
            except click.BadParameter as error:
                raise UserError(f"{flag(name)}: {error.message}") from error
    # A run may be continued from another folder.
    for name in given.keys() & _PATHS.keys():
        path = Path(os.path.expanduser(given[name]))  # noqa: PTH111  # Path's own can raise
        if _PATHS[name](path):
            given[name] = str(path.absolute())
    return given


def make_config(
    given: Mapping[str, Any], defaults: Mapping[str, Any], plugins: pluggy.PluginManager
) -> TrainConfig:
    extra = {
        str(option.name): given.get(str(option.name), option.to_info_dict()["default"])
        for option in added_options(plugins)
    }
    values = dict(defaults)
    if "target" in given or "augpipe" in given:
        values["aug"] = "ada"  # as in the host, whose default it is
    values.update((f.name, given[f.name]) for f in fields(TrainConfig) if f.name in given)
    return TrainConfig(**values, extra=extra)
