"""What may differ between a run and its continuation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sketch_plugin.errors import UserError
from sketch_plugin.training.config import TrainConfig, flag

_LENGTH = {"kimg", "sketch_steps"}
# These do not make the run a different one.
_ADJUSTABLE = {"snap", "metrics", "fp32", "allow_tf32", "nobench", "workers", "dry_run"}
_ADJUSTABLE |= {"gpus", "sketch_graphs"}


def continued_config(
    saved: TrainConfig, given: Mapping[str, Any], now: TrainConfig, run: Path
) -> TrainConfig:
    """Repeating the first command's options is fine; changing what the run means is not.

    `now` is what a new run would get from the same interface and plugins.
    """
    for name in given.keys() - _LENGTH - _ADJUSTABLE - {"resume", "outdir"}:
        was = saved.extra[name] if name in saved.extra else getattr(saved, name, None)
        if given[name] != was:
            raise UserError(
                f"{flag(name)} was {was} in {run} and cannot change on the way; "
                "to start a new run, give --resume a .pkl file"
            )
    lost = ", ".join(map(flag, sorted(saved.extra.keys() - now.extra.keys())))
    uses_pipe_or_photos = saved.aug in ("ada", "fixed") or saved.data is not None
    faults = {
        f"needs the plugin that provides {lost}": lost,
        f"was started by `{saved.command}`, which augments and reads photos in its own way; "
        "continue it with that": uses_pipe_or_photos and saved.command != now.command,
        "takes --kimg or --sketch-steps, not both": given.keys() >= _LENGTH,
        "has no adversarial steps for --kimg to count; give --sketch-steps": (
            "kimg" in given and not saved.is_adversarial
        ),
        "continues where it is, so --outdir cannot name another folder": (
            Path(given.get("outdir", run.parent)).resolve() != run.resolve().parent
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise UserError(f"{run}: {message}")
    changes = {name: given[name] for name in given.keys() & (_LENGTH | _ADJUSTABLE)}
    if "kimg" in given:
        changes["sketch_steps"] = None
    return replace(saved, **changes, extra={**now.extra, **saved.extra})
