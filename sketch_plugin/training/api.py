"""Training from Python. train.py and `sketchgan` come through here too.

torch is imported only once the options and the sketches have proved sound.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.plugins import load_plugins
from sketch_plugin.training.choice import method_defaults
from sketch_plugin.training.config import check_combination
from sketch_plugin.training.options import checked

PRETRAIN_DEFAULTS = {
    "kimg": 400,
    "batch": 16,
    "gamma": 0.05,
    "sketch_lr": 0.003,
    "sketch_mixing": 0.3,
    "sketch_path_length": 0.0,
    "aug": "noaug",
    "snap": 10,
    "ema_kimg": 10.0,
    "ema_rampup": 0.05,
}


def train(*, plugins: Iterable[object] = (), **options: Any) -> Path | None:
    """Tunes a model and returns the path of its `network-final.pkl`, or None after a dry run.

    The options are the flags of `sketchgan train`, with underscores. `plugins` are objects with
    hook implementations, used beside the installed ones. Bad input raises `UserError`.
    """
    return train_with(options, {}, load_plugins(plugins))


@reported_plainly()
def train_with(
    options: Mapping[str, Any], defaults: Mapping[str, Any], plugins: pluggy.PluginManager
) -> Path | None:
    given = checked(options, plugins)
    if given.get("resume", "noresume") == "noresume":
        raise UserError("--resume must name the model to start from")
    if Path(given["resume"]).is_dir():
        from sketch_plugin.training.launch import continue_run

        return _on_each_gpu(partial(continue_run, given, defaults), given, plugins)
    check_combination(given)
    defaults = {**defaults, **method_defaults(given)}
    drawings = []
    if "sketch_data" in given:
        from sketch_plugin.sketches import read_drawings

        drawings = read_drawings(
            [Path(given["sketch_data"])], given.get("sketch_placement", "auto")
        )
    from sketch_plugin.training.launch import start

    return _on_each_gpu(partial(start, given, defaults, drawings=drawings), given, plugins)


Launch = Callable[[pluggy.PluginManager], Path | None]


def _on_each_gpu(
    launch: Launch, given: Mapping[str, Any], plugins: pluggy.PluginManager
) -> Path | None:
    from sketch_plugin import ranks, spawning

    with ranks.joined():
        gpus = given.get("gpus", ranks.count())
        if gpus == ranks.count() or given.get("dry_run"):
            return launch(plugins)
        if ranks.count() > 1:
            raise UserError(f"--gpus is {gpus}, but torchrun started {ranks.count()} processes")
    added = [plugin for plugin in plugins.get_plugins() if not isinstance(plugin, ModuleType)]
    return spawning.spawned(gpus, partial(_with_plugins, launch, added))


@reported_plainly()
def _with_plugins(launch: Launch, added: list[object]) -> Path | None:
    return launch(load_plugins(added))


@reported_plainly()
def pretrain(
    *,
    size: int = 32,
    channel_base: int = 1024,
    channel_max: int = 96,
    latent_size: int = 128,
    mapping_layers: int = 4,
    plugins: Iterable[object] = (),
    **options: Any,
) -> Path | None:
    """Trains a new RGB model on the photos of `data`. Other options and the result are `train`'s.

    A block at r px has min(`channel_base` / r, `channel_max`) channels.
    """
    manager = load_plugins(plugins)
    given = checked(options, manager)
    if "data" not in given or given.keys() & {"resume", "sketch_data", "freeze_synthesis"}:
        raise UserError("pretraining starts from nothing and learns from the photos of --data")
    check_combination(given)
    if min(channel_max, latent_size, mapping_layers) < 1:
        raise UserError("--channel-max, --latent-size and --mapping-layers must be at least 1")
    if size < 8 or size & (size - 1) or size > channel_base:
        raise UserError("--size must be a power of two, from 8 up to --channel-base")

    import torch

    from sketch_plugin.training.launch import start
    from torch_utils_ext.networks import Discriminator, Generator
    from torch_utils_ext.pickles import Snapshot

    widths: dict[str, Any] = {"channel_base": channel_base, "channel_max": channel_max}
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(given.get("seed", 0))
        mapping = {"num_layers": mapping_layers}
        generator = Generator(latent_size, 0, latent_size, size, 3, mapping, widths)
        source = Snapshot.of(generator, Discriminator(0, size, 3, **widths))
    defaults = {**PRETRAIN_DEFAULTS, **method_defaults(given)}
    return _on_each_gpu(partial(start, given, defaults, source=source), given, manager)
