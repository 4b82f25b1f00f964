"""Work shared among processes by torch.distributed. Alone, a process is rank 0 of 1."""

import io
import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from sketch_plugin.errors import UserError

Job = TypeVar("Job")
Result = TypeVar("Result")

# Others wait while rank 0 scores a snapshot. A dead rank shows at once, by its closed connection.
_PATIENCE = timedelta(hours=12)
# Not `dist.is_initialized`: in a group that the host made, the other ranks never call us.
_together = ContextVar("together", default=False)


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
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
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
    finally:
        dist.destroy_process_group()


def _require_gpus(wanted: int) -> None:
    if 0 < (present := torch.cuda.device_count()) < wanted:
        raise UserError(f"{wanted} processes need a GPU each, but there are {present}")


def spawned(size: int, work: Callable[[], Result]) -> Result:
    """Runs `work`, which must pickle, in that many joined processes. Returns rank 0's result."""
    _require_gpus(size)
    outcomes = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting").as_uri()
        started = torch.multiprocessing.spawn(_rank, (size, meeting, work, outcomes), size, False)
        while True:
            try:
                if started.join():
                    break
            except KeyboardInterrupt:  # Rank 0 must hear of it, to save the run before it ends.
                with suppress(ProcessLookupError):
                    os.kill(started.pids()[0], signal.SIGTERM)
            except torch.multiprocessing.ProcessExitedException as error:
                raise UserError(f"rank {error.error_index} died: {error}") from error
    result = outcomes.get()
    if isinstance(result, BaseException):
        raise result
    return result


def _rank(number: int, size: int, meeting: str, work: Callable[[], object], outcomes: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    torch.set_num_threads(max(torch.get_num_threads() // size, 1))
    with _group(number, init_method=meeting, rank=number, world_size=size):
        try:
            result = work()
            if number == 0:
                outcomes.put(result)
        except (UserError, KeyboardInterrupt) as error:
            # Before the group ends, so that the cause comes ahead of the others' complaints.
            outcomes.put(error)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise UserError("another rank has stopped, so this one must") from error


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
