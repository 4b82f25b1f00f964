"""Starts a run, or continues one, and hands it to the runner."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pluggy
import torch
from filelock import FileLock, Timeout

from sketch_plugin.errors import UserError
from sketch_plugin.files import write_atomically
from sketch_plugin.models import blamed_on, read_model
from sketch_plugin.sketches import Drawing, render
from sketch_plugin.training.config import TrainConfig, flag, photo_defaults
from sketch_plugin.training.console import logging_to
from sketch_plugin.training.directory import RunDirectory, State, describe
from sketch_plugin.training.memory import with_affordable_batch
from sketch_plugin.training.options import make_config
from sketch_plugin.training.paper import paper_method
from sketch_plugin.training.preparation import (
    assemble,
    choose_extractor,
    find_metrics,
    make_method,
    sized_defaults,
)
from sketch_plugin.training.run import Method, Metric, Run
from sketch_plugin.training.runner import Runner
from torch_utils_ext.pickles import Snapshot

logger = logging.getLogger(__name__)

_LENGTH = {"kimg", "sketch_steps"}
# What may change on the way, since it does not make the run a different one.
_ADJUSTABLE = {"snap", "metrics", "fp32", "allow_tf32", "nobench", "workers", "dry_run"}


def start(
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
    plugins: pluggy.PluginManager,
    drawings: Sequence[Drawing] = (),
    source: Snapshot | None = None,
) -> Path | None:
    """From `source`, or else from the model that `--resume` names."""
    config = make_config(given, defaults, plugins)
    extractor = choose_extractor(config.sketch_extractor, plugins.hook) if drawings else None
    source = source or read_model(given["resume"])
    with blamed_on(str(config.resume)):
        generator, sketches = source.generator(), None
        size = generator.img_resolution
        if extractor is None:
            defaults = {**photo_defaults(size, given.get("batch")), **defaults}
            config = make_config(given, defaults, plugins)
        else:
            pixels = render(drawings, size, extractor.stroke_width_px(size))
            sketches = torch.from_numpy(pixels)[:, None]
            config = make_config(given, {**sized_defaults(config, generator), **defaults}, plugins)
        run = assemble(config, plugins.hook, source, generator, sketches, extractor)
        if run.device.type == "cuda" and config.plays_paper_loss and "batch" not in given:
            run = with_affordable_batch(run, paper_method)
            config = run.config
        method, metrics = make_method(run), find_metrics(run)
    if config.dry_run:
        _print_dry_run(config)
        return None
    directory = RunDirectory.create(Path(str(config.outdir)), _description(config))
    with _claim(directory):
        if sketches is not None:
            directory.save_sketches(sketches, [drawing.name for drawing in drawings])
        write_atomically(directory.source, source.to_bytes())
        state = State(replace(config, dry_run=False), step=0, seconds=0.0, method=None)
        directory.save_state(state)
        return _train(run, method, metrics, directory, state)


def continue_run(given: Mapping[str, Any], plugins: pluggy.PluginManager) -> Path | None:
    directory = RunDirectory(Path(given["resume"]))
    state = directory.load_state()
    config = _adjusted(state.config, given, directory)
    if state.step >= config.total_steps:
        raise UserError(
            f"{directory.path}: has already run {state.step} steps; "
            "to go on, give a larger --sketch-steps or --kimg"
        )
    sketches = extractor = None
    if config.sketch_data is not None:
        sketches = directory.load_sketches()
        extractor = choose_extractor(config.sketch_extractor, plugins.hook)
    source = read_model(directory.source)
    with blamed_on(directory.source):
        run = assemble(config, plugins.hook, source, source.generator(), sketches, extractor)
        method, metrics = make_method(run), find_metrics(run)
    if config.dry_run:
        _print_dry_run(config)
        return None
    with _claim(directory):
        return _train(run, method, metrics, directory, state)


def _adjusted(saved: TrainConfig, given: Mapping[str, Any], directory: RunDirectory) -> TrainConfig:
    """Repeating the first command's options is fine; changing what the run means is not."""
    for name in given.keys() - _LENGTH - _ADJUSTABLE - {"resume", "outdir"}:
        was = saved.extra[name] if name in saved.extra else getattr(saved, name, None)
        if given[name] != was:
            raise UserError(
                f"{flag(name)} was {was} in {directory.path} and cannot change on the way; "
                "to start a new run, give --resume a .pkl file"
            )
    if "kimg" in given and saved.sketch_method == "fast" and not saved.refine:
        raise UserError(f"--kimg: {directory.path} has no adversarial steps; give --sketch-steps")
    changes = {name: given[name] for name in given.keys() & (_LENGTH | _ADJUSTABLE)}
    if "kimg" in given:
        changes.setdefault("sketch_steps", None)
    return replace(saved, **changes)


def _description(config: TrainConfig) -> str:
    subject = re.sub(r"[^\w.-]+", "_", Path(str(config.sketch_data or config.data)).stem)[:60]
    method = f"sketch-{config.sketch_method}" if config.sketch_data else "photos"
    return f"{subject}-{method}" + ("-freezesynthesis" if config.freeze_synthesis else "")


def _print_dry_run(config: TrainConfig) -> None:
    click.echo(f"Training options:\n{describe(config)}\nDry run; exiting.")


def _claim(directory: RunDirectory) -> Any:
    try:
        return FileLock(directory.lock).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"{directory.path}: another process is training there") from error


def _train(
    run: Run, method: Method, metrics: Mapping[str, Metric], directory: RunDirectory, state: State
) -> Path:
    config = run.config
    directory.save_options(config)
    torch.backends.cudnn.benchmark = not config.nobench
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = config.allow_tf32
    on_gpu = run.device.type == "cuda"
    with logging_to(directory.log), torch.random.fork_rng([run.device] if on_gpu else []):
        _introduce(run, directory, state.step)
        try:
            return Runner(run, method, metrics, directory, state).train()
        except torch.OutOfMemoryError as error:
            raise UserError(f"out of memory at --batch {config.batch}: give a lower one") from error


def _introduce(run: Run, directory: RunDirectory, step: int) -> None:
    config, generator = run.config, run.source_generator
    photos = f"{len(run.photos)} from {config.data}" if run.photos else "made by the source model"
    precision = str(run.ops.dtype(run.device, use_fp16=True)).removeprefix("torch.")
    adversarial = config.sketch_method != "fast" or config.refine
    lines = {
        "Method": f"{config.sketch_method} ({config.reason})",
        "Trains": "the mapping network" if config.freeze_synthesis else "the whole generator",
        "Model": f"{config.resume or 'new'}, {generator.img_resolution} px",
        "Sketches": run.sketches is not None and f"{len(run.sketches)} from {config.sketch_data}",
        "Extractor": run.sketches is not None and config.sketch_extractor,
        "Photos": adversarial and config.sketch_image_reg and photos,
        "Length": f"{config.total_steps} steps"
        + (f" of batch {config.batch}" if adversarial else "")
        + (f", continuing after step {step}" if step else ""),
        "Device": f"{run.device}, {precision}, {type(run.ops).__name__}",
        "Output": directory.path,
    }
    for title, text in lines.items():
        if text:
            logger.info("%-10s %s", title + ":", text)
