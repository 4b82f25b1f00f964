"""Work shared among processes by torch.distributed. Alone, a process is rank 0 of 1."""

import _thread
import io
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from sketch_plugin.errors import UserError, is_out_of_memory

Job = TypeVar("Job")
Result = TypeVar("Result")

# Others wait while rank 0 scores a snapshot. A dead rank shows at once, by its closed connection.
_PATIENCE = timedelta(hours=12)
# For ranks to end by themselves: after the outcome is known, and after their parent has died.
_ENDING_S, _ORPHAN_S = 5, 60
# Not `dist.is_initialized`: in a group that the host made, the other ranks never call us.
_together = ContextVar("together", default=False)


class _Abandoned(UserError):
    """A consequence: the cause is another rank's to tell."""


def count() -> int:
    return dist.get_world_size() if _together.get() else 1


def rank() -> int:
    return dist.get_rank() if _together.get() else 0


@contextmanager
def _sharing(together: bool) -> Iterator[None]:
    token = _together.set(together)
    try:
        yield
    finally:
        _together.reset(token)


def alone() -> AbstractContextManager[None]:
    """For work that the other ranks are not there to share."""
    return _sharing(False)


@contextmanager
def joined() -> Iterator[None]:
    """Joins torchrun's other processes, if there are any, and takes this one's GPU."""
    # Some clusters set WORLD_SIZE in every job, with no launcher behind it.
    launched = os.environ.keys() >= {"WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT"}
    if not launched or int(os.environ["WORLD_SIZE"]) == 1 or dist.is_initialized():
        yield
    else:
        with _group(int(os.environ.get("LOCAL_RANK", 0))):
            yield


@contextmanager
def _group(gpu: int, **rendezvous: Any) -> Iterator[None]:
    backend = "gloo"
    if torch.cuda.is_available():
        _require_gpus(gpu + 1)
        torch.cuda.set_device(gpu)
        backend = "cpu:gloo,cuda:nccl" if dist.is_nccl_available() else backend
    dist.init_process_group(backend, timeout=_PATIENCE, **rendezvous)
    try:
        with _sharing(True):
            yield
    except BaseException:
        # NCCL's shutdown waits for collectives that the other ranks may never join.
        if backend == "gloo":
            dist.destroy_process_group()
        raise
    dist.destroy_process_group()


def _require_gpus(wanted: int) -> None:
    if 0 < (present := torch.cuda.device_count()) < wanted:
        raise UserError(f"{wanted} processes need a GPU each, but there are {present}")


def spawned(size: int, work: Callable[[], Result]) -> Result:
    """Runs `work`, which must pickle, in that many joined processes. Returns rank 0's result."""
    _require_gpus(size)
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
                if isinstance(outcome, BaseException) and not isinstance(outcome, _Abandoned):
                    raise outcome
    for outcome in outcomes.values():
        if isinstance(outcome, _Abandoned):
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
        with _group(number, store=store, rank=number, world_size=size):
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


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        detail = " ".join(str(error).split())[:300]
        raise _Abandoned(f"another rank has stopped or cannot be reached ({detail})") from error


def share(total: int) -> slice:
    """This rank's part of that many things."""
    return slice(total * rank() // count(), total * (rank() + 1) // count())


def gathered(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Yields `work` of each job, in order, on every rank, a round of one job each at a time.

    Results are tensors and plain data, and travel as such, never as pickles that could hold code.
    """
    if count() == 1:
        yield from map(work, jobs)
        return
    for first in range(0, len(jobs), count()):
        file, senders = io.BytesIO(), range(min(count(), len(jobs) - first))
        if rank() in senders:
            torch.save(work(jobs[first + rank()]), file)
        for sender in senders:
            size = torch.tensor(file.tell())
            with _talking():
                dist.broadcast(size, sender)
                data = bytearray(file.getbuffer() if sender == rank() else int(size))
                dist.broadcast(torch.frombuffer(data, dtype=torch.uint8), sender)
            yield torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


def average_(values: Tensor) -> Tensor:
    if count() > 1:
        with _talking():
            dist.all_reduce(values.div_(count()))
    return values


def stacked(values: Tensor) -> Tensor:
    """[ranks, ...]."""
    if count() == 1:
        return values[None]
    parts = [torch.empty_like(values) for _ in range(count())]
    with _talking():
        dist.all_gather(parts, values)
    return torch.stack(parts)


def take_leaders_(values: Sequence[Tensor]) -> None:
    for tensor in values if count() > 1 else ():
        with _talking():
            dist.broadcast(tensor.detach(), 0)


def anyone(condition: bool) -> bool:
    return condition if count() == 1 else bool(average_(torch.tensor(float(condition))))
