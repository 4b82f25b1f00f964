"""Wall-clock timing, and a description of the machine that gave it."""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles import Snapshot

SKETCHGAN = [sys.executable, "-m", "sketch_plugin"]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """For one call, averaged over `repeats` calls with no wait between them."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    wait()
    return (time.perf_counter() - start) / repeats


def in_ms(times: Sequence[float]) -> str:
    """Median (least to most)."""
    median, least, most = (1000 * pick(times) for pick in (statistics.median, min, max))
    digits = 0 if median > 100 else 2
    return f"{median:.{digits}f} ({least:.{digits}f} to {most:.{digits}f})"


def machine() -> str:
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def measured(command: list[str]) -> tuple[float, float]:
    """The whole command's seconds, and its peak resident gigabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"failed: {subprocess.list2cmdline(command)}")
    return time.perf_counter() - start, peak / 1e9


def print_row(*cells: object, header: bool = False) -> None:
    """Of a Markdown table."""
    print(
        f"| {' | '.join(map(str, cells))} |" + ("\n" + "|---" * len(cells) + "|") * header,
        flush=True,
    )


def random_model(size: int) -> Snapshot:
    """Of full width. Speed does not depend on the weights."""
    return Snapshot.of(Generator(512, 0, 512, size, 3), Discriminator(0, size, 3))


def write_random_model(path: Path, size: int) -> Path:
    path.write_bytes(random_model(size).to_bytes())
    return path
