"""Reads and checks all that a run needs. Nothing here is slow, and nothing is written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pluggy
import torch
from torch import Tensor, nn

from sketch_plugin import ranks
from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.extractors import Extractor, load_extractor
from sketch_plugin.matching.bank import DEFAULT_SIZE
from sketch_plugin.models import require_grey_or_rgb
from sketch_plugin.photos import PhotoSet
from sketch_plugin.sketches import Drawing
from sketch_plugin.training.augmentation import photo_transforms
from sketch_plugin.training.config import TrainConfig
from sketch_plugin.training.photo_training import photo_method
from sketch_plugin.training.run import Method, Metric, Run
from sketch_plugin.training.statistics import Relay
from torch_utils_ext.graphs import Recorder
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import use_ops
from torch_utils_ext.ops.conv import forget_input
from torch_utils_ext.pickles import Snapshot


def choose_extractor(choice: str, hook: pluggy.HookRelay) -> Extractor:
    return load_extractor(choice, [spec for specs in hook.sketchgan_extractors() for spec in specs])


def recorded_defaults(config: TrainConfig) -> dict[str, Any]:
    """Those that a later release may change. Recorded, so that a rerun can repeat them."""
    return {"sketch_bank": DEFAULT_SIZE} if config.sketch_method == "fast" else {}


def assemble(
    config: TrainConfig,
    hook: pluggy.HookRelay,
    source: Snapshot,
    generator: Generator,
    sketches: Tensor | None,
    extractor: Extractor | None,
    drawings: Sequence[Drawing],
) -> Run:
    """`generator` is the source's."""
    if config.cond not in (None, generator.c_dim > 0):
        raise UserError(
            f"--cond={config.cond} does not suit a model with {generator.c_dim} classes"
        )
    if sketches is not None:
        require_grey_or_rgb(generator, config.resume)
    if "imgfilter" in photo_transforms(config.augpipe) and generator.img_resolution < 32:
        raise UserError(f"--augpipe {config.augpipe}: its filter needs a model of 32 px or more")
    if config.is_adversarial and config.batch % ranks.count():
        raise UserError(
            f"--batch is {config.batch}, which {ranks.count()} GPUs cannot share evenly"
        )
    device = best_device()
    ops = hook.sketchgan_ops(config=config, device=device)
    if extractor is not None:
        extractor.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in extractor.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.register_forward_hook(lambda _, __, y: forget_input(y))
    return Run(
        config=config,
        hook=hook,
        device=device,
        ops=ops,
        statistics=Relay(hook.sketchgan_statistics()),
        source=source,
        source_generator=use_ops(generator.to(device), ops),
        photos=None if config.data is None else _open_photos(config, hook, generator),
        sketches=sketches,
        extractor=extractor,
        recorder=Recorder(device),
        drawings=drawings,
    )


def _open_photos(config: TrainConfig, hook: pluggy.HookRelay, generator: Generator) -> PhotoSet:
    if not Path(str(config.data)).exists():
        raise UserError(f"{config.data}: no such folder or zip")
    shape = (generator.img_channels, generator.img_resolution, generator.img_resolution)
    photos: PhotoSet = hook.sketchgan_photos(
        config=config, shape=shape, labelled=generator.c_dim > 0
    )
    if (classes := len(photos[0][1])) != generator.c_dim:
        raise UserError(
            f"{config.data}: has labels for {classes} classes, but the model has {generator.c_dim}"
        )
    if (config.subset or 0) > len(photos):
        raise UserError(f"--subset: {config.data} has only {len(photos)} photos")
    return photos


def make_method(run: Run) -> Method:
    if run.sketches is None:
        return photo_method(run)
    offers = reversed(run.hook.sketchgan_methods())
    methods = {name: build for offer in offers for name, build in offer.items()}
    if run.config.sketch_method not in methods:
        raise UserError(
            f"--sketch-method: there is no {run.config.sketch_method!r}; "
            f"choose from {', '.join(sorted(methods))}"
        )
    return methods[run.config.sketch_method](run)


def find_metrics(run: Run) -> Mapping[str, Metric]:
    metrics = {name: run.hook.sketchgan_metric(name=name, run=run) for name in run.config.metrics}
    for name, metric in metrics.items():
        if metric is None:
            raise UserError(
                f"--metrics: nothing provides {name!r}; the host's metrics need its train.py"
            )
    return metrics
