"""Runs the host, which takes CUDA for granted, on a machine that has none."""

import functools
import inspect
import time
from types import ModuleType
from typing import Any

import torch

from .patching import override, patch_on_import


def move_modules_to_cpu_if_needed() -> None:
    if not torch.cuda.is_available():
        patch_on_import(
            {
                "metrics.metric_utils": _replace_cuda,
                "metrics.perceptual_path_length": _replace_cuda,
                "metrics.precision_recall": _measure_distances_in_fp32,
                "torch_utils.persistence": _run_networks_in_fp32,
                "training.training_loop": _replace_cuda,
            }
        )


def move_script_to_cpu_if_needed(namespace: dict[str, Any]) -> None:
    if not torch.cuda.is_available():
        override(namespace, _DEVICE_STAND_INS)


def _replace_cuda(module: ModuleType) -> None:
    override(vars(module), _DEVICE_STAND_INS | _LOOP_STAND_INS)


def _with_keywords(function: Any, **forced: object) -> Any:
    return lambda *args, **kwargs: function(*args, **kwargs | forced)


def _device(*args: Any, **kwargs: Any) -> torch.device:
    device = torch.device(*args, **kwargs)
    return torch.device("cpu") if device.type == "cuda" else device


def _from_numpy(array: Any) -> torch.Tensor:
    """The host pins only tensors made here, so `torch.Tensor` itself can stay as it is."""
    tensor = torch.from_numpy(array)
    vars(tensor)["pin_memory"] = functools.partial(torch.from_numpy, array)
    return tensor


class _WallClockEvent:
    def __init__(self, enable_timing: bool = False) -> None:
        self.record()

    def record(self, stream: object = None) -> None:
        self.time_ms = time.perf_counter() * 1000

    def synchronize(self) -> None:
        """Work on the CPU has finished by the time it is recorded."""

    def elapsed_time(self, end: "_WallClockEvent") -> float:
        return end.time_ms - self.time_ms


_DEVICE_STAND_INS = {
    "torch.device": _device,
    "torch.distributed.init_process_group": _with_keywords(
        torch.distributed.init_process_group, backend="gloo"
    ),
}
_LOOP_STAND_INS = {
    "torch.cuda.Event": _WallClockEvent,
    "torch.cuda.current_stream": lambda device=None: None,
    "torch.cuda.max_memory_allocated": lambda device=None: 0,
    "torch.cuda.reset_peak_memory_stats": lambda device=None: None,
    # The loop prints G's summary on uninitialised z, and one NaN there stays in `w_avg` for good.
    "torch.empty": torch.zeros,
    "torch.from_numpy": _from_numpy,
    "torch.utils.data.DataLoader": _with_keywords(torch.utils.data.DataLoader, pin_memory=False),
}


def _measure_distances_in_fp32(precision_recall: ModuleType) -> None:
    # On the CPU, `cdist` refuses small fp16 inputs and is slow on large ones.
    override(vars(precision_recall), {"torch.float16": torch.float32})


def _run_networks_in_fp32(persistence: ModuleType) -> None:
    """Every network class passes through `persistent_class`, also those that a pickle embeds."""
    make_persistent = persistence.persistent_class
    for network_class in persistence._decorators:
        _force_fp32(network_class)
    override(vars(persistence), {"persistent_class": lambda cls: _force_fp32(make_persistent(cls))})


@functools.cache
def _force_fp32(network_class: Any) -> Any:
    """Wraps a method, since pickles would store a change to `use_fp16` or to the source."""
    forward = getattr(network_class, "forward", None)
    if forward and "force_fp32" in (signature := inspect.signature(forward)).parameters:

        @functools.wraps(forward)
        def forward_in_fp32(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(*args, **kwargs)
            call.arguments["force_fp32"] = True
            return forward(*call.args, **call.kwargs)

        network_class.forward = forward_in_fp32
    return network_class
