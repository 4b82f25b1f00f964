"""Runs `sketchgan train` for the page, with the flags of the command that the page shows.

A process of its own can be ended at any moment, and shares no random state with another tab's.
"""

import hashlib
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sketch_plugin.errors import UserError
from sketch_plugin.progress import ALWAYS_SHOWN
from sketch_plugin.studio.strokes import Sketch, to_zip
from sketch_plugin.training.console import command_line
from sketch_plugin.training.directory import RunDirectory

KEPT_TUNINGS = 32
_PROGRESS_BAR = re.compile(r"([\w ]+): +(\d+)%\|")


@dataclass(frozen=True)
class Progress:
    state: Literal["running", "done", "cancelled", "failed"]
    message: str = ""
    percent: int | None = None


class Tuning:
    def __init__(self, parent: Path, sketches: Sequence[Sketch], flags: Sequence[str]) -> None:
        self.id, self._flags = secrets.token_hex(8), flags
        self.folder = parent / self.id
        self.folder.mkdir()
        data = to_zip(sketches)
        # A browser renames a second "sketches.zip", and the command would then read the first.
        self.sketches = self.folder / f"sketches-{hashlib.sha256(data).hexdigest()[:6]}.zip"
        self.sketches.write_bytes(data)
        self.model = self.folder / f"tuned-{self.id[:6]}.pkl"
        self.command = command_line(
            "python", "train.py", *self._arguments("runs", self.sketches.name)
        )
        self.progress = Progress("running", "Waiting for an earlier tuning")
        self._cancelled = threading.Event()
        self._process: subprocess.Popen[str] | None = None

    def _arguments(self, outdir: str | Path, sketches: str | Path) -> list[str]:
        return ["--outdir", str(outdir), "--sketch-data", str(sketches), *self._flags]

    def cancel(self) -> None:
        self._cancelled.set()
        if self._process is not None:
            self._process.kill()

    @property
    def status(self) -> Progress:
        stopped = self._cancelled.is_set() and self.progress.state != "done"
        return Progress("cancelled") if stopped else self.progress

    def run(self, bank_ended: threading.Event) -> None:
        # Training would otherwise render the same samples beside the studio, at half the speed.
        self.progress = Progress("running", "Waiting for the model's samples")
        while not self._cancelled.is_set():
            if bank_ended.wait(0.1):
                try:
                    self.progress = self._train(self.folder / "runs")
                except OSError as error:
                    self.progress = Progress("failed", str(error))
                shutil.rmtree(self.folder / "runs", ignore_errors=True)
                return

    def _train(self, outdir: Path) -> Progress:
        self.progress = Progress("running", "Matching")
        train = [sys.executable, "-P", "-m", "sketch_plugin", "train"]
        last_line = ""
        with subprocess.Popen(
            [*train, *self._arguments(outdir, self.sketches)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", ALWAYS_SHOWN: "1"},
            encoding="utf-8",
            errors="replace",
        ) as process:
            self._process = process
            if self._cancelled.is_set():
                process.kill()
            for line in filter(str.strip, process.stderr or ()):
                if bar := _PROGRESS_BAR.match(line):
                    self.progress = Progress("running", bar[1], int(bar[2]))
                else:
                    last_line = line.strip().replace(f"{self.sketches}{os.sep}", "")
        if process.returncode:
            cause = last_line.removeprefix("Error: ")
            return Progress("failed", cause or f"it ended with status {process.returncode}")
        RunDirectory(next(outdir.iterdir())).final.replace(self.model)
        return Progress("done")


class Tunings:
    """One runs at a time. Their files last until `close`."""

    def __init__(self, flags: Sequence[str], bank_ended: threading.Event) -> None:
        self._flags, self._bank_ended = flags, bank_ended
        self._folder = tempfile.TemporaryDirectory(prefix="sketchgan-studio-")
        self._queue = ThreadPoolExecutor(1, "tuning")
        self._all: dict[str, Tuning] = {}

    def start(self, sketches: Sequence[Sketch], strength: float) -> Tuning:
        if len(self._all) == KEPT_TUNINGS:
            ended = [old for old in self._all.values() if old.status.state != "running"]
            if not ended:
                raise UserError(f"{KEPT_TUNINGS} tunings are waiting already")
            oldest = min(ended, key=lambda old: old.status.state == "done")
            shutil.rmtree(self._all.pop(oldest.id).folder, ignore_errors=True)
        flags = [*self._flags, "--sketch-strength", f"{strength:g}"]
        tuning = Tuning(Path(self._folder.name), sketches, flags)
        self._all[tuning.id] = tuning
        self._queue.submit(tuning.run, self._bank_ended)
        return tuning

    def get(self, tuning_id: str) -> Tuning | None:
        return self._all.get(tuning_id)

    def close(self) -> None:
        for tuning in self._all.values():
            tuning.cancel()
        self._queue.shutdown()
        self._folder.cleanup()
