"""Compiles a kernel with NVRTC and launches it through the driver. No toolkit is involved."""

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import torch
from cuda.bindings import driver, nvrtc

from torch_utils_ext.kernels.source import KernelError, Variant, is_intact, store

_BLOCK_THREADS = 128  # as in `__launch_bounds__` of gpu.cuh


def _checked(reply: tuple[Any, ...]) -> Any:
    """The bindings return a status, then any result."""
    status, *results = reply
    if status:
        raise KernelError(f"CUDA reported {status.name}")
    return results[0] if results else None


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str
    log: str
    """With each kernel's registers and spills."""


@cache
def compiled(variant: Variant, capability: tuple[int, int]) -> Compiled:
    """For cards of that compute capability. Needs no GPU."""
    name, *header_names = (name.encode() for name in variant.sources)
    source, *headers = variant.sources.values()
    program = _checked(nvrtc.nvrtcCreateProgram(source, name, len(headers), headers, header_names))

    def output(kind: str) -> bytes:
        data = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)))
        _checked(getattr(nvrtc, f"nvrtcGet{kind}")(program, data))
        return bytes(data)

    try:
        target = "--gpu-architecture=sm_{}{}".format(*capability)
        options = [target, "--std=c++17", "--ptxas-options=-v", *variant.defines]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        log = output("ProgramLog")[:-1].decode()
        if status:
            raise KernelError(f"NVRTC failed: {' '.join(log.splitlines()[:3])}")
        return Compiled(output("CUBIN"), output("PTX")[:-1].decode(), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _cached_cubin(variant: Variant, capability: tuple[int, int]) -> bytes:
    path = variant.cache_path(".cubin", capability, nvrtc.nvrtcVersion()[1:])
    if is_intact(path):
        return path.read_bytes()
    cubin = compiled(variant, capability).cubin
    with suppress(OSError):  # Without a cache it costs a fraction of a second each run.
        store(path, cubin)
    return cubin


class GpuKernel:
    def __init__(self, variant: Variant, name: str, device: torch.device) -> None:
        self._device = device
        cubin = _cached_cubin(variant, torch.cuda.get_device_capability(device))
        # The primary context is the one that torch uses.
        card = _checked(driver.cuDeviceGet(device.index))
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(card))
        module = self._in_context(driver.cuModuleLoadData, cubin)
        self._function = self._in_context(driver.cuModuleGetFunction, module, name.encode())

    def _in_context(self, call: Any, *arguments: Any) -> Any:
        # Autograd's threads may have no context yet, and the caller's may be another card's.
        _checked(driver.cuCtxPushCurrent(self._context))
        try:
            return _checked(call(*arguments))
        finally:
            driver.cuCtxPopCurrent()

    def __call__(self, arguments: bytes, points: int, elements: int) -> None:
        if points >= 2**31:
            raise KernelError("the tensor is too large for one launch: use a smaller batch")
        # The kernel has one parameter, the struct; the driver copies it during the call.
        parameters = (ctypes.c_char_p * 1)(arguments)
        grid, block = (-(-points // _BLOCK_THREADS), 1, 1), (_BLOCK_THREADS, 1, 1)
        stream = torch.cuda.current_stream(self._device).cuda_stream
        launch = (self._function, *grid, *block, 0, stream, ctypes.addressof(parameters), 0)
        self._in_context(driver.cuLaunchKernel, *launch)
