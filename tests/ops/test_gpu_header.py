"""The GPU side of the sources, built as C++ and run a thread at a time, against the twins.

This checks its indexing and packing on machines without a GPU, in float32.
"""

import ctypes
import shutil
import subprocess
from functools import cache

import pytest
import torch

from tests.ops.test_kernels import CASES, FROZEN_CASES, assert_matches_twin
from torch_utils_ext.kernels import launch

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")

THREADS = 128
BUILT_INS = """
#define __CUDACC__
#define __global__
#define __device__ static
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define asm(...)
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct { unsigned x; } typedef Place;
Place blockIdx, blockDim, threadIdx;
template <class T> T __ldg(const T* from) { return *from; }
inline float rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
float __uint_as_float(unsigned);
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @cache
    def library(variant):
        folder = tmp_path_factory.mktemp("kernel")
        for name, text in {**variant.sources, "built_ins.h": BUILT_INS.encode()}.items():
            (folder / name).write_bytes(text)
        flags = ["-std=c++17", "-w", "-shared", "-fPIC", "-include", "built_ins.h", "-x", "c++"]
        command = ["c++", *flags, *variant.defines, f"{variant.op}.cu", "-o", "kernel.so"]
        subprocess.run(command, cwd=folder, check=True)
        return ctypes.CDLL(str(folder / "kernel.so"))

    def kernel(variant, name, device):
        built = library(variant)
        block, size, thread = (
            ctypes.c_uint.in_dll(built, n) for n in ("blockIdx", "blockDim", "threadIdx")
        )

        def run(arguments, points, elements):
            class Struct(ctypes.Structure):
                _fields_ = [("words", ctypes.c_int64 * (len(arguments) // 8))]

            function, packed, size.value = built[name], Struct.from_buffer_copy(arguments), THREADS
            for point in range(-(-points // THREADS) * THREADS):
                block.value, thread.value = divmod(point, THREADS)
                function(packed)

        return run

    return kernel


@pytest.mark.parametrize("shape", [(2, 8, 11, 7), (2, 3, 6, 5)], ids=["wide", "rgb"])
@pytest.mark.parametrize("name", CASES + FROZEN_CASES)
def test_matches_the_twin(name, shape, load, monkeypatch):
    monkeypatch.setattr(launch, "_load", load)
    monkeypatch.setattr(launch, "_CPU_LANES", 4)
    monkeypatch.setattr(launch, "_CPU_RUN_PIXELS", 4)
    assert_matches_twin(name, shape, torch.float32, torch.device("cpu"))
