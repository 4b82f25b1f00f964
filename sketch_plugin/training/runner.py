"""The one training loop: seeding, ticks, snapshots, metrics and the state to continue from."""

import logging
import math
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil
import torch
from torch.utils._pytree import tree_leaves
from tqdm import tqdm

from sketch_plugin import ranks
from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer, copy_atomically
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import refresh_w_avg
from sketch_plugin.training.console import command_line, deferred_interrupt
from sketch_plugin.training.directory import RunDirectory, State
from sketch_plugin.training.previews import Previews
from sketch_plugin.training.run import Method, Metric, Run
from torch_utils_ext.ops import FusedOps, use_ops
from torch_utils_ext.pickles import Snapshot

logger = logging.getLogger(__name__)

_TICK_IMAGES = 4000
_STATE_INTERVAL_S = 300
_FORGET_STEPS = 1000


class Diverged(UserError):
    """Continuing would meet the same numbers again."""


def _prepare(run: Run, method: Method, state: State, folder: Path) -> None:
    run.seed_step(-1)
    if state.method is None or not method.state_replaces_preparation:
        method.prepare(folder)
    if state.method is not None:
        method.load_state_dict(state.method)
        state.method = None  # as large as the networks, and of no more use


def _is_finite(values: object) -> bool:
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return all(tensor.isfinite().all() for tensor in tensors)


def follow(run: Run, method: Method, state: State) -> None:
    """What the ranks after the first do: the same steps, leaving nothing behind."""
    with tempfile.TemporaryDirectory() as folder:
        _prepare(run, method, state, Path(folder))
    with deferred_interrupt() as interrupted:
        for step in range(state.step, run.config.total_steps):
            run.seed_step(step)
            method.step(step)
            if step % _FORGET_STEPS == 0:
                run.statistics.collect()
            if step + 1 < run.config.total_steps and ranks.anyone(interrupted.is_set()):
                break


class Runner:
    def __init__(
        self,
        run: Run,
        method: Method,
        metrics: Mapping[str, Metric],
        directory: RunDirectory,
        state: State,
    ) -> None:
        self.run, self.method, self.metrics, self.directory = run, method, metrics, directory
        self.previews = Previews(run, directory.path)
        self.step, self._state = state.step, state
        self._started = time.monotonic() - state.seconds
        self._state_saved = time.monotonic()

    def train(self) -> Path:
        config = self.run.config
        if not self.step:
            self.previews.save_start()
        self.run.hook.sketchgan_run_started(run=self.run, directory=self.directory.path)
        _prepare(self.run, self.method, self._state, self.directory.path)
        self._last_tick = (self.step, time.monotonic())
        tick_steps, total = math.ceil(_TICK_IMAGES / config.batch), config.total_steps
        progress = progress_bar(
            desc="Training",
            total=total,
            initial=self.step,
            unit="step",
            smoothing=0.05,
        )
        with progress:
            while self.step < total:
                with deferred_interrupt() as interrupted:
                    self._advance(tick_steps, interrupted.is_set, progress.update)
                    snapshot, path = self._snapshot()
                if not interrupted.is_set():
                    self._score(snapshot, path)
                elif self.step < total:
                    raise KeyboardInterrupt
        final = self.directory.final
        self.run.hook.sketchgan_run_finished(run=self.run, path=final)
        classes = ["--class", str(config.sketch_class or 0)] if self.method.generator.c_dim else []
        use = ("--network", str(final), "--seeds", "0-15", *classes, "--outdir", "out")
        logger.info("Wrote %s\nFor more pictures:", final)
        logger.info("  %s", command_line("sketchgan", "generate", *use))
        return final

    def _advance(
        self, tick_steps: int, interrupted: Callable[[], bool], stepped: Callable[[], object]
    ) -> None:
        """Until a snapshot is due."""
        total = self.run.config.total_steps
        while True:
            self.run.seed_step(self.step)
            self.method.step(self.step)
            self.step += 1
            stepped()
            # The first step is a tick of its own, which shows a broken run at once.
            if self.step in (1, total) or self.step % tick_steps == 0:
                self._tick(math.ceil(self.step / tick_steps) if self.step > 1 else 0)
            if self.step == total:
                return
            stopping = ranks.anyone(interrupted())
            if self.step % (tick_steps * self.run.config.snap) == 0:
                if stopping:
                    self._snapshot()
                    raise KeyboardInterrupt
                return
            if stopping or time.monotonic() - self._state_saved > _STATE_INTERVAL_S:
                self._require_finite(self.method.state_dict())
                self._save_state()
            if stopping:
                raise KeyboardInterrupt

    def _require_finite(self, values: object) -> None:
        if not _is_finite(values):
            lower = " or a lower --sketch-lr" * self.run.config.is_adversarial
            raise Diverged(
                f"the loss or the weights are not finite by step {self.step}: start again with "
                f"--fp32=1{lower}; what was saved in {self.directory.path} is intact"
            )

    def _tick(self, tick: int) -> None:
        run, now = self.run, time.monotonic()
        kimg = self.step * run.config.batch / 1000
        last_step, last_time = self._last_tick
        self._last_tick = (self.step, now)
        sec_per_kimg = (now - last_time) / ((self.step - last_step) * run.config.batch / 1000)
        gpu_bytes = torch.cuda.max_memory_allocated() if run.device.type == "cuda" else 0
        for name, value in {
            "Progress/tick": tick,
            "Progress/kimg": kimg,
            "Timing/total_sec": now - self._started,
            "Timing/sec_per_tick": now - last_time,
            "Timing/sec_per_kimg": sec_per_kimg,
            "Resources/cpu_mem_gb": psutil.Process().memory_info().rss / 2**30,
            "Resources/peak_gpu_mem_gb": gpu_bytes / 2**30,
        }.items():
            run.statistics.report(name, float(value))
        summary = run.statistics.collect()
        self.directory.append_statistics({**summary, "timestamp": time.time()})
        losses = {name: entry["mean"] for name, entry in summary.items() if name.endswith("/loss")}
        logger.log(
            logging.INFO if self.method.counts_images else logging.DEBUG,
            "tick %-4d kimg %-8.1f time %-8s sec/kimg %-7.2f %s",
            *(tick, kimg, tqdm.format_interval(now - self._started), sec_per_kimg),
            " ".join(f"{name} {mean:.3f}" for name, mean in losses.items()),
        )
        self._require_finite(torch.tensor(list(losses.values())))
        run.hook.sketchgan_tick(run=run, step=self.step, statistics=summary)

    def _save_state(self) -> None:
        seconds = time.monotonic() - self._started
        count, method = self._state.sketch_count, self.method.state_dict()
        self.directory.save_state(State(self.run.config, count, self.step, seconds, method))
        self._state_saved = time.monotonic()

    def _snapshot(self) -> tuple[Snapshot, Path]:
        self._require_finite(self.method.state_dict())
        run, generator = self.run, self.method.for_snapshot()
        refresh_w_avg(generator)
        snapshot = run.source.updated(generator, self.method.discriminator, run.training_set_kwargs)
        path = self.directory.snapshot_path(snapshot, self.step, run.config.batch)
        with atomic_writer(path) as file:
            snapshot.write(file)
        if self.step == run.config.total_steps:
            copy_atomically(path, self.directory.final)
        try:
            self.previews.save(generator, self.step * run.config.batch // 1000)
            if self.step == run.config.total_steps:
                self.method.finish(generator, self.directory.path)
                logger.info("Look at %s", self.previews.save_comparison())
        finally:  # Last, since a continued run writes nothing that is older than its state.
            self._save_state()
        run.hook.sketchgan_snapshot_saved(run=run, step=self.step, path=path)
        return snapshot, path

    def _score(self, snapshot: Snapshot, path: Path) -> None:
        run = self.run
        for name, metric in self.metrics.items():
            logger.info("Evaluating %s...", name)
            # In float32, whatever training used: a score must not depend on that.
            scored = use_ops(snapshot.generator().to(run.device), FusedOps())
            try:
                with ranks.alone():
                    results = metric(scored, path)
            except OSError as error:  # As a rule, its feature network would not download.
                raise UserError(f"{path} is saved, but {name} failed: {error}") from error
            for result, value in results.items():
                logger.info("%s %g", result, value)
