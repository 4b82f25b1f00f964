"""Every kernel compiles for real cards. NVRTC needs no GPU for that."""

import pytest
import torch

from torch_utils_ext.kernels.source import STORAGE_TYPES, KernelError, Variant

pytest.importorskip("cuda.bindings", reason="needs NVRTC, which the CUDA build of torch brings")
from torch_utils_ext.kernels.gpu import compile_cubin

RESAMPLINGS = [
    (("UP", up), ("DOWN", down), ("TAPS", 4), ("PHASE", 0), ("STRIP", 8))
    for up, down in [(1, 1), (2, 1), (1, 2)]
]
SOURCES = [("modulate", ()), ("bias_act", ()), ("normalise", ()), ("between", RESAMPLINGS[0])]
SOURCES += [("fir", how) for how in RESAMPLINGS]


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", STORAGE_TYPES, ids=str)
@pytest.mark.parametrize(("op", "constants"), SOURCES)
def test_compiles(op, constants, dtype, capability):
    for lanes in (1, 16 // dtype.itemsize):
        cubin = compile_cubin(Variant(op, dtype, lanes, constants), capability)
        assert cubin.startswith(b"\x7fELF")
        assert f".text.{op}\0".encode() in cubin
        assert (f".text.{op}_backward".encode() in cubin) == (not constants)


def test_float16_compiles_for_cards_without_bfloat16():
    assert compile_cubin(Variant("bias_act", torch.float16, 8), (7, 5)).startswith(b"\x7fELF")


def test_an_unsupported_card_is_an_error_that_says_so():
    with pytest.raises(KernelError, match="gpu-architecture"):
        compile_cubin(Variant("modulate", torch.float32, 4), (3, 0))
