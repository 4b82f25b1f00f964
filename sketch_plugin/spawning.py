"""Starts the ranks of `--gpus`, passes Ctrl-C on to them, and sees that they end."""

import _thread
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from sketch_plugin.errors import UserError
from sketch_plugin.ranks import Abandoned, group, require_gpus

Result = TypeVar("Result")

# For ranks to end by themselves: after the outcome is known, and after their parent has died.
_ENDING_S, _ORPHAN_S = 5, 60


def spawned(size: int, work: Callable[[], Result]) -> Result:
    """Runs `work`, which must pickle, in that many joined processes. Returns rank 0's result."""
    require_gpus(size)
    context, processes, lines = multiprocessing.get_context("spawn"), [], []
    with tempfile.TemporaryDirectory() as folder:
        # As an argument, each start would wait for that rank's imports, and tensors would need
        # shared memory, of which containers have little.
        Path(folder, "work").write_bytes(pickle.dumps(work))
        try:
            # Inherited, so that Ctrl-C cannot break into their imports.
            with _handling(signal.SIGINT, signal.SIG_IGN):
                for number in range(size):
                    ours, theirs = context.Pipe()
                    process = context.Process(target=_rank, args=(number, size, folder, theirs))
                    process.start()
                    theirs.close()
                    processes.append(process)
                    lines.append(ours)
            return _outcome(processes, lines)
        finally:
            deadline = time.monotonic() + _ENDING_S
            for process in processes:
                with suppress(KeyboardInterrupt):
                    process.join(max(deadline - time.monotonic(), 0))
                process.kill()
                process.join()


@contextmanager
def _handling(number: int, handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, usual)


def _outcome(processes: Sequence[Any], lines: Sequence[Any]) -> Any:
    """Rank 0's result, or the first cause of failure. Ctrl-C is passed on; a second one is not."""

    def pass_on(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        with suppress(OSError):  # Not by a signal: Windows would end the process unsaved.
            lines[0].send(None)

    outcomes: dict[int, object] = {}
    with _handling(signal.SIGINT, pass_on), _handling(signal.SIGTERM, pass_on):
        while waiting := [line for number, line in enumerate(lines) if number not in outcomes]:
            for number in map(lines.index, wait(waiting, timeout=1)):
                try:
                    outcome = outcomes[number] = lines[number].recv()
                except (EOFError, OSError):
                    processes[number].join(_ENDING_S)
                    code = processes[number].exitcode
                    hint = ", as when memory runs out" if code == -9 else ""
                    raise UserError(f"rank {number} died with exit code {code}{hint}") from None
                if isinstance(outcome, BaseException) and not isinstance(outcome, Abandoned):
                    raise outcome
    for outcome in outcomes.values():
        if isinstance(outcome, Abandoned):
            raise outcome
    return outcomes[0]


def _rank(number: int, size: int, folder: str, line: Any) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    # Only rank 0 is asked to stop, since it must save the run while the others are still there.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(max(torch.get_num_threads() // size, 1))
    try:
        signal.signal(signal.SIGTERM, signal.SIG_IGN if number else stop)
        threading.Thread(target=_listen, args=[line], daemon=True).start()
        work = pickle.loads(Path(folder, "work").read_bytes())
        # Not by a file:// address: torch does not decode the escapes in one.
        store = dist.FileStore(str(Path(folder, "meeting")), size)  # type: ignore[attr-defined]
        with group(number, store=store, rank=number, world_size=size):
            result = work()
            with suppress(OSError):
                line.send(None if number else result)
    except (UserError, KeyboardInterrupt) as error:
        with suppress(OSError):
            line.send(error)


def _listen(line: Any) -> None:
    """The parent asks for a stop by sending anything, or by dying."""
    with suppress(EOFError, OSError):
        while True:
            line.recv()
            _thread.interrupt_main(signal.SIGTERM)
    _thread.interrupt_main(signal.SIGTERM)
    time.sleep(_ORPHAN_S)
    os._exit(1)
