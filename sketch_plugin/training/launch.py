"""Starts a run, or continues one, and hands it to the runner."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pluggy
import torch
from filelock import FileLock, Timeout

from sketch_plugin import ranks
from sketch_plugin.devices import own_randomness
from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.files import atomic_writer
from sketch_plugin.matching.selection import MOST_MATCHED, spread_sample
from sketch_plugin.models import blamed_on, read_model
from sketch_plugin.sketches import Drawing, render
from sketch_plugin.training.choice import SHIFT_METHODS
from sketch_plugin.training.config import TrainConfig, photo_defaults
from sketch_plugin.training.console import command_line, logging_to
from sketch_plugin.training.continuing import continued_config
from sketch_plugin.training.directory import RunDirectory, State, describe
from sketch_plugin.training.memory import with_affordable_batch
from sketch_plugin.training.options import make_config
from sketch_plugin.training.paper import paper_method
from sketch_plugin.training.preparation import (
    assemble,
    choose_extractor,
    find_metrics,
    make_method,
    recorded_defaults,
)
from sketch_plugin.training.run import Method, Metric, Run
from sketch_plugin.training.runner import Diverged, Runner, follow
from torch_utils_ext.pickles import Snapshot

logger = logging.getLogger(__name__)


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
    source = (source or read_model(given["resume"])).with_one_generator()
    with blamed_on(str(config.resume)):
        generator, sketches = source.generator(), None
        size = generator.img_resolution
        if extractor is None:
            defaults = {**photo_defaults(size, given.get("batch")), **defaults}
            config = make_config(given, defaults, plugins)
        else:
            pixels = render(drawings, size, extractor.stroke_width_px(size))
            sketches = torch.from_numpy(pixels)[:, None]
            config = make_config(given, {**recorded_defaults(config), **defaults}, plugins)
        matched = spread_sample(list(drawings), MOST_MATCHED)
        run = assemble(config, plugins.hook, source, generator, sketches, extractor, matched)
        adjustable = config.is_adversarial and "batch" not in given and ranks.count() == 1
        if run.device.type == "cuda" and adjustable:
            with _torch_settings(run):
                run = with_affordable_batch(run, paper_method if drawings else make_method)
            config = run.config
        method, metrics = make_method(run), find_metrics(run)
    if config.dry_run:
        _print_dry_run(config)
        return None
    state = State(config, len(drawings), step=0, seconds=0.0, method=None)
    if ranks.rank():
        _follow(run, method, state)
        return None

    def fill(directory: RunDirectory) -> None:
        if sketches is not None:
            directory.save_sketches(sketches, [drawing.name for drawing in drawings])
            directory.save_drawings(matched)
        with atomic_writer(directory.source) as file:
            source.write(file)
        directory.save_options(config)
        directory.save_state(state)

    directory = RunDirectory.create(Path(str(config.outdir)), _description(config), fill)
    with _claim(directory):
        return _train(run, method, metrics, directory, state)


def continue_run(
    given: Mapping[str, Any], defaults: Mapping[str, Any], plugins: pluggy.PluginManager
) -> Path | None:
    directory = RunDirectory(Path(given["resume"]))
    directory.require_state()
    # Before the state is read, or a run that is just ending could leave a newer one.
    with nullcontext() if ranks.rank() or given.get("dry_run") else _claim(directory):
        return _continue(directory, given, defaults, plugins)


def _continue(
    directory: RunDirectory,
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
    plugins: pluggy.PluginManager,
) -> Path | None:
    state = directory.load_state()
    config = continued_config(
        state.config, given, make_config({}, defaults, plugins), directory.path
    )
    if state.step >= config.total_steps:
        raise UserError(
            f"{directory.path}: has already run {state.step} steps; "
            "to go on, give a larger --sketch-steps or --kimg"
        )
    sketches, extractor, drawings = None, None, []
    if config.sketch_data is not None:
        sketches = directory.load_sketches(state.sketch_count)
        drawings = directory.load_drawings()
        extractor = choose_extractor(config.sketch_extractor, plugins.hook)
    source = read_model(directory.source)
    with blamed_on(directory.source):
        run = assemble(
            config, plugins.hook, source, source.generator(), sketches, extractor, drawings
        )
        method, metrics = make_method(run), find_metrics(run)
    if config.dry_run:
        _print_dry_run(config)
        return None
    if ranks.rank():
        _follow(run, method, state)
        return None
    directory.rewind(state)
    if config != state.config:  # A new length must outlast a kill.
        directory.save_state(replace(state, config=config))
    directory.save_options(config)
    return _train(run, method, metrics, directory, state)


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


def _follow(run: Run, method: Method, state: State) -> None:
    with _torch_settings(run), reported_plainly(_memory_advice(run.config)):
        follow(run, method, state)


def _train(
    run: Run, method: Method, metrics: Mapping[str, Metric], directory: RunDirectory, state: State
) -> Path:
    gpus = ["--gpus", str(ranks.count())] if ranks.count() > 1 else []
    go_on = f"{run.config.command} {command_line('--resume', directory.path, *gpus)}"
    with logging_to(directory.log), _torch_settings(run):
        try:
            _introduce(run, directory, state.step)
            with reported_plainly(_memory_advice(run.config)):
                return Runner(run, method, metrics, directory, state).train()
        except KeyboardInterrupt:
            logger.info("Stopped. To go on: %s", go_on)
            raise
        except UserError as error:
            if not isinstance(error, Diverged) and not directory.final.exists():
                logger.info("Stopped by the error below. Once it is put right: %s", go_on)
            raise


def _memory_advice(config: TrainConfig) -> str:
    smaller = f", or start again with a --batch under {config.batch}"
    return "free some and continue the run" + smaller * (config.is_adversarial and config.batch > 1)


@contextmanager
def _torch_settings(run: Run) -> Iterator[None]:
    """A program that calls us gets its own settings and random state back."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32
    # Only many steps repay the seconds that autotuning takes.
    cudnn.benchmark = run.config.is_adversarial and not run.config.nobench
    cudnn.allow_tf32 = matmul.allow_tf32 = run.config.allow_tf32
    try:
        with own_randomness(run.device):
            yield
    finally:
        cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32 = before


def _introduce(run: Run, directory: RunDirectory, step: int) -> None:
    config, generator = run.config, run.source_generator
    photos = f"{len(run.photos)} from {config.data}" if run.photos else "made by the source model"
    precision = str(run.ops.dtype(run.device, use_fp16=True)).removeprefix("torch.")
    adversarial, fast = config.is_adversarial, config.sketch_method == "fast"
    shifts = config.sketch_w_shift or config.sketch_method in SHIFT_METHODS
    trained = "the mapping network" if config.freeze_synthesis else "the whole generator"
    lines = {
        "Method": f"{config.sketch_method} ({config.reason})",
        "Trains": "one shift of w" if shifts else trained,
        "Model": f"{config.resume or 'new'}, {generator.img_resolution} px",
        "Sketches": run.sketches is not None and f"{len(run.sketches)} from {config.sketch_data}",
        "Extractor": run.sketches is not None
        and (adversarial or not fast)
        and config.sketch_extractor,
        "Matcher": fast and config.sketch_matcher,
        "Photos": adversarial and config.sketch_image_reg and photos,
        "Length": f"{config.total_steps} steps"
        + (f" of batch {config.batch}" if adversarial else "")
        + (f", continuing after step {step}" if step else ""),
        "Device": f"{run.device}, {precision}, {type(run.ops).__name__}"
        + (f", in each of {ranks.count()} processes" if ranks.count() > 1 else ""),
        "Output": directory.path,
    }
    for title, text in lines.items():
        if text:
            logger.info("%-10s %s", title + ":", text)
