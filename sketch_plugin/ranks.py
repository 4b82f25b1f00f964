"""Work shared among processes by torch.distributed. Alone, a process is rank 0 of 1."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from sketch_plugin.errors import UserError, is_out_of_memory

Job = TypeVar("Job")
Result = TypeVar("Result")

# Others wait while rank 0 scores a snapshot. A dead rank shows at once, by its closed connection.
_PATIENCE = timedelta(hours=12)
# Not `dist.is_initialized`: in a group that the host made, the other ranks never call us.
_together = ContextVar("together", default=False)


class Abandoned(UserError):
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
        with group(int(os.environ.get("LOCAL_RANK", 0))):
            yield


@contextmanager
def group(gpu: int, **rendezvous: Any) -> Iterator[None]:
    backend = "gloo"
    if torch.cuda.is_available():
        require_gpus(gpu + 1)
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


def require_gpus(wanted: int) -> None:
    if 0 < (present := torch.cuda.device_count()) < wanted:
        raise UserError(f"{wanted} processes need a GPU each, but there are {present}")


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        detail = " ".join(str(error).split())[:300]
        raise Abandoned(f"another rank has stopped or cannot be reached ({detail})") from error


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
