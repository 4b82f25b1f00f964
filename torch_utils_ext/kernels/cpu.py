"""Builds a kernel for the CPU with ninja, once, into the user's cache."""

import ctypes
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import ninja
import torch

from torch_utils_ext.kernels.source import KernelError, Variant, is_intact, store

# Named levels rather than `native`: machines of a cluster often share one home directory.
_INSTRUCTION_SETS = {
    "AVX512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
    "AVX2": ["-march=x86-64-v3"],
}
_FLAGS = ["-std=gnu++17", "-O3", "-shared", "-fPIC", "-fopenmp"]
# Waking other threads costs more than a tensor smaller than this does.
_PARALLEL_ELEMENTS = 1 << 15


def _build(variant: Variant) -> Path:
    instructions = _INSTRUCTION_SETS.get(torch.backends.cpu.get_cpu_capability(), [])
    command = " ".join([os.environ.get("CXX", "c++"), *_FLAGS, *instructions, *variant.defines])
    library = variant.cache_path(".so", platform.machine(), command)
    if is_intact(library):
        return library
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file_name, text in variant.sources.items():
            (folder / file_name).write_bytes(text)
        (folder / "build.ninja").write_text(
            f"rule compile\n  command = {command} -x c++ $in -o $out\n"
            f"build kernel.so: compile {variant.op}.cu\n"
        )
        result = subprocess.run(
            [Path(ninja.BIN_DIR) / "ninja", "--quiet"], cwd=folder, capture_output=True, text=True
        )
        if result.returncode:
            lines = (result.stdout + result.stderr).splitlines()
            raise KernelError(f"the C++ build failed: {' '.join(lines[2:-1][:3])}")
        store(library, (folder / "kernel.so").read_bytes())
    return library


class CpuKernel:
    def __init__(self, variant: Variant, name: str) -> None:
        try:
            self._function = ctypes.CDLL(str(_build(variant)))[name]
        except OSError as error:
            raise KernelError(str(error)) from error
        self._function.argtypes = [ctypes.c_char_p, ctypes.c_int]
        self._function.restype = None

    def __call__(self, arguments: bytes, points: int, elements: int) -> None:
        self._function(arguments, torch.get_num_threads() if elements > _PARALLEL_ELEMENTS else 1)
