"""Adds our flags to the host's train.py, and takes over the runs that use them."""

import functools
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from sketch_plugin.errors import UserError
from sketch_plugin.plugins import load_plugins
from sketch_plugin.training.api import train_with
from sketch_plugin.training.config import flag
from sketch_plugin.training.options import all_options, typed_options

# Part of the commands that users know, so they are accepted, with a note.
_SETTLED = {
    "cfg": "the architecture comes from --resume, and the other settings from the method",
    "nhwc": "the plugin always uses channels-last",
}


def add_flags(namespace: dict[str, Any]) -> None:
    """`namespace` is train.py's, once it has defined `main`."""
    main: click.Command = namespace["main"]
    plugins = load_plugins()
    theirs = {parameter.name: parameter for parameter in main.params}
    ours = {option.name: option for option in all_options(plugins) if option.name not in theirs}
    main.params += ours.values()
    # Ours are the only runs that do without these.
    required = [parameter for parameter in main.params if parameter.required]
    for parameter in required:
        parameter.required = False
    host_main = main.callback
    assert host_main is not None

    @functools.wraps(host_main)
    def dispatch(**values: Any) -> Any:
        ctx = click.get_current_context()
        typed = typed_options(ctx)
        added = {name: typed[name] for name in typed.keys() & ours.keys()}
        if added in ({}, {"freeze_synthesis": False}) and not _is_run(typed.get("resume")):
            for parameter in required:
                if parameter.name not in typed:
                    raise click.MissingParameter(ctx=ctx, param=parameter)
            return host_main(**{name: values[name] for name in values.keys() - ours.keys()})

        from .services import HostServices

        plugins.register(HostServices())
        on_photos = (
            "data" in typed and "sketch_data" not in typed and not _is_run(typed.get("resume"))
        )
        if on_photos and not typed.get("freeze_synthesis"):
            needy = min(str(name) for name in added if name != "freeze_synthesis")
            raise UserError(f"{flag(needy)} needs --sketch-data or --freeze-synthesis")
        host_options = {name: typed[name] for name in typed.keys() - ours.keys()}
        defaults = _host_defaults(namespace, host_options) if on_photos else {}
        for name in sorted(typed.keys() & _SETTLED.keys()):
            del typed[name]
            if not (on_photos and name == "cfg"):
                click.echo(f"Note: {flag(name)} has no effect: {_SETTLED[name]}.")
        train_with(typed, {**defaults, "command": "python train.py"}, plugins)
        return None

    main.callback = dispatch


def _is_run(resume: str | None) -> bool:
    return bool(resume) and Path(os.path.expanduser(str(resume))).is_dir()  # noqa: PTH111


def _host_defaults(namespace: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """What the host would have chosen for these options, its `--cfg` included."""
    passed = {name: options[name] for name in options.keys() - {"outdir", "dry_run"}}
    try:
        _, args = namespace["setup_training_loop_kwargs"](**passed)
    except namespace["UserError"] as error:
        raise UserError(str(error)) from error
    except zipfile.BadZipFile as error:
        raise UserError(f"{options['data']}: {error}") from error
    return {
        "batch": args.batch_size,
        "kimg": args.total_kimg,
        "gamma": float(args.loss_kwargs.r1_gamma),
        "sketch_lr": args.G_opt_kwargs.lr,
        "sketch_mixing": args.loss_kwargs.get("style_mixing_prob", 0.9),
        "sketch_path_length": args.loss_kwargs.get("pl_weight", 2.0),
        "ema_kimg": args.ema_kimg,
        "metrics": tuple(args.metrics),
    }
