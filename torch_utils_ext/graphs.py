"""Replays a function's GPU work as a CUDA graph, so that Python no longer launches each kernel."""

import gc
import logging
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# These settle cuDNN's choices, build kernels and fill caches, none of which a graph can hold.
_EAGER_CALLS = 2
# The same kernels run either way, but some of cuDNN's add up in no fixed order.
_TOLERANCE = 0.02
_COMPARED_AT_ONCE = 1 << 22


@contextmanager
def _uncollected() -> Iterator[None]:
    """An earlier fit's graph may await the collector, and freeing one would wreck a recording."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


class Recorder:
    """Makes graphs that share their memory, so they must never run at once."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.available = device, device.type == "cuda"
        # Kept, since torch cannot use a pool again once its last graph is gone.
        self._first: torch.cuda.CUDAGraph | None = None
        self.users: WeakSet[Replayed[Any]] = WeakSet()

    def give_up(self) -> bool:
        """Frees the graphs' memory and makes no more, if any was begun. Returns whether so."""
        if not self.users:
            return False
        logger.warning("Going on without a CUDA graph: the GPU has no room for it")
        while self.users:
            self.users.pop().graphs.clear()
        self._first, self.available = None, False
        return True

    @property
    def rng(self) -> torch.Generator:
        return torch.cuda.default_generators[self.device.index or 0]

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self.device)

    def tried(self, work: Callable[[], Result]) -> tuple[Result, bool]:
        """The result, and whether it waited for the device, which would wreck a recording."""
        # On the stream that will be recorded, for which libraries set up workspaces of their own.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        with warnings.catch_warnings(record=True) as caught, torch.cuda.stream(self._stream):
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = work()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # No other stream could use what this one has freed.
        return result, any("called a synchronizing" in str(entry.message) for entry in caught)

    def recorded(self, work: Callable[[], Result]) -> tuple[Callable[[], None], Result]:
        """What replays it, and where that leaves the result. Nothing has run yet."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        pool = None if self._first is None else self._first.pool()
        try:
            # Other threads may go on using the device.
            with (
                _uncollected(),
                torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"),
            ):
                result = work()
        except RuntimeError:
            # A failed capture can leave torch on the side stream, and the generator and the pool
            # stuck in it. Earlier graphs would not follow the fresh generator, so all must stop.
            torch.cuda.set_stream(stream)
            self.rng.graphsafe_set_state(self.rng.clone_state())
            self.available = False
            raise
        self._first = self._first or graph
        return graph.replay, result


class _Changes(TorchDispatchMode):
    """Notes each older tensor that is changed in place, with what it held before."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[Tensor] = []
        self.before: list[Tensor] = []
        self._settled: set[int] = set()  # Memory that is new, or noted whole.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its whole compiler, only to switch it off here."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        formal = func._schema.arguments
        given = {
            **dict(zip((entry.name for entry in formal), args, strict=False)),
            **(kwargs or {}),
        }
        written = [given.get(e.name) for e in formal if e.alias_info and e.alias_info.is_write]
        for tensor in _tensors(written):
            if _memory(tensor) not in self._settled:
                self.tensors.append(tensor)
                self.before.append(tensor.clone())
                if tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes():
                    self._settled.add(_memory(tensor))
        out = func(*args, **(kwargs or {}))
        self._settled |= set(map(_memory, _tensors(out))) - set(map(_memory, _tensors(given)))
        return out

    @torch.no_grad()
    def set_to(self, values: list[Tensor]) -> None:
        # Backward, so that a tensor changed twice ends with its earliest values.
        for tensor, saved in zip(self.tensors[::-1], values[::-1], strict=True):
            tensor.copy_(saved)


class Replayed(Generic[Result]):
    """Acts like `work`, which takes tensors and returns None, tensors, or containers of them.

    Off a GPU it is just `work`. On one, the third call with the same shapes is recorded, and from
    then on none of its Python runs. So `work` must not wait for the device (no `item`, `cpu` or
    masks as indices) nor copy from the CPU; what changes between calls must be an argument or a
    tensor that is changed in place; and a `.grad` that it makes must be gone when it returns.
    Draws from torch's default CUDA generator are fresh each time, and follow its seed.

    A recording is used only if its first replay gives what `work` gave from the same start.
    """

    def __init__(
        self,
        work: Callable[..., Result],
        device: torch.device,
        recorder: Recorder | None = None,
    ) -> None:
        self._work, self._recorder = work, recorder or Recorder(device)
        self._usable = True
        self._calls: Counter[object] = Counter()
        self.graphs: dict[object, tuple[Callable[[], None], list[Tensor], Result]] = {}

    def __call__(self, *inputs: Tensor) -> Result:
        key = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        self._calls[key] += 1
        if not (self._usable and self._recorder.available) or self._calls[key] <= _EAGER_CALLS:
            return self._work(*inputs)
        if key not in self.graphs:
            return self._record(key, inputs)
        replay, slots, result = self.graphs[key]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        replay()
        # The recorder's next replay may write over the result.
        return _copied(result)

    def _record(self, key: object, inputs: tuple[Tensor, ...]) -> Result:
        self._recorder.users.add(self)
        rng, slots = self._recorder.rng, _copied(list(inputs))
        rng_before = rng.get_state()
        with _Changes() as changes:
            wanted, waits = self._recorder.tried(lambda: _detached(self._work(*inputs)))
        rng_after, after = rng.get_state(), _copied(changes.tensors)
        try:
            if waits:
                raise RuntimeError("it waits for the device")
            replay, result = self._recorder.recorded(lambda: _detached(self._work(*slots)))
            rng.set_state(rng_before)
            changes.set_to(changes.before)
            replay()
            if not _alike([result, changes.tensors], [wanted, after]):
                raise RuntimeError("the replay differs")
            self.graphs[key] = replay, slots, result
        except RuntimeError as error:  # Running out of memory too: eager calls have fitted.
            logger.warning("Going on without a CUDA graph: %s", str(error).partition("\n")[0])
            self._usable = False
            for tensor in changes.tensors:  # A recording that broke off leaves empty gradients.
                tensor.grad = None
        rng.set_state(rng_after)
        changes.set_to(after)
        return wanted


def _tensors(values: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _detached(values: Any) -> Any:
    return tree_map_only(Tensor, Tensor.detach, values)


def _copied(values: Any) -> Any:
    return tree_map_only(Tensor, Tensor.clone, _detached(values))


@torch.no_grad()
def _alike(found: object, wanted: object) -> bool:
    for got, exact in zip(_tensors(found), _tensors(wanted), strict=True):
        pieces = (tensor.flatten().split(_COMPARED_AT_ONCE) for tensor in (got, exact))
        error, size = torch.stack([*map(_norms, *pieces)]).norm(dim=0)
        if error > _TOLERANCE * size + 1e-6:
            return False
    return True


def _norms(got: Tensor, exact: Tensor) -> Tensor:
    got, exact = got.float().nan_to_num(0, 0, 0), exact.float().nan_to_num(0, 0, 0)
    return torch.stack([(got - exact).norm(), exact.norm()])
