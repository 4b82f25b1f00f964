"""CUDA graphs imitated on the CPU: the same ops on the same memory, with none of the Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torch_utils_ext.graphs import Recorder, _tensors
from torch_utils_ext.kernels import launch

_aten = torch.ops.aten
# On a GPU these wait for it, or copy to it.
_WAITING = {_aten._local_scalar_dense, _aten.nonzero, _aten.equal, _aten.is_nonzero}


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps, self.waits = [], False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out = func(*args, **(kwargs or {}))
        # Only the CPU's `one_hot` reads its classes back, to check them.
        checks = self.steps and self.steps[-1].func in (_aten.min, _aten.max, _aten.aminmax)
        self.waits |= func.overloadpacket in _WAITING and not checks

        def again():
            fresh = func(*args, **(kwargs or {}))
            for old, new in zip(_tensors(out), _tensors(fresh), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        if _tensors(out) or func._schema.is_mutable:
            again.func = func.overloadpacket
            self.steps.append(again)
        return out

    @torch.no_grad()
    def replay(self):
        for step in self.steps:
            step()


def imitate_graphs(monkeypatch):
    """Unlike a real recording this one runs the work, which `Replayed` undoes anyway."""
    tapes, real_launch, real_init = [], launch.launch, Recorder.__init__

    def taped_launch(*given):
        def again():
            real_launch(*given)

        again.func = None
        again()
        for tape in tapes:
            tape.steps.append(again)

    def taped(work):
        tapes.append(_Tape())
        try:
            with tapes[-1] as tape:
                return work(), tape
        finally:
            tapes.pop()

    def tried(self, work):
        result, tape = taped(work)
        return result, tape.waits

    def recorded(self, work):
        result, tape = taped(work)
        return tape.replay, result

    monkeypatch.setattr(launch, "launch", taped_launch)
    monkeypatch.setattr(Recorder, "__init__", lambda self, _: real_init(self, torch.device("cuda")))
    monkeypatch.setattr(Recorder, "rng", torch.default_generator)
    monkeypatch.setattr(Recorder, "tried", tried)
    monkeypatch.setattr(Recorder, "recorded", recorded)
