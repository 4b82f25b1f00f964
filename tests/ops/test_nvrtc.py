"""Every kernel compiles for real cards. NVRTC needs no GPU for that."""

import re

import pytest
import torch

from torch_utils_ext.kernels.source import STORAGE_TYPES, KernelError, Variant
from torch_utils_ext.ops.separable import GPU_STRIP

pytest.importorskip("cuda.bindings", reason="needs NVRTC, which the CUDA build of torch brings")
from torch_utils_ext.kernels.gpu import compiled

RESAMPLINGS = [
    (("UP", up), ("DOWN", down), ("TAPS", 4), ("PHASE", 0), ("STRIP", 8))
    for up, down in [(1, 1), (2, 1), (1, 2)]
]
SOURCES = [("modulate", ()), ("bias_act", ()), ("normalise", ()), ("between", RESAMPLINGS[0])]
SOURCES += [("fir", how) for how in RESAMPLINGS]
SOURCES += [("inverse_haar", ()), ("restyle", ())]
SOURCES += [("depthwise", (("ACTIVATES", on), ("STRIP", GPU_STRIP))) for on in (0, 1)]


@pytest.mark.parametrize("dtype", STORAGE_TYPES, ids=str)
@pytest.mark.parametrize(("op", "constants"), SOURCES)
def test_compiles(op, constants, dtype):
    for lanes, capability in [(1, (8, 0)), (16 // dtype.itemsize, (9, 0))]:
        cubin = compiled(Variant(op, dtype, lanes, constants), capability).cubin
        assert cubin.startswith(b"\x7fELF")
        assert f".text.{op}\0".encode() in cubin
        assert (f".text.{op}_backward".encode() in cubin) == (not constants and op != "restyle")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(("op", "constants"), SOURCES)
def test_activations_move_128_bits_at_a_time_and_nothing_spills(op, constants, dtype):
    _, ptx, log = compiled(Variant(op, dtype, 16 // dtype.itemsize, constants), (9, 0))
    assert set(re.findall(r"(\d+) bytes (?:spill|stack)", log)) == {"0"}
    assert max(map(int, re.findall(r"Used (\d+) registers", log))) <= 128
    assert set(re.findall(r"\bst\.global\.(v?\d*)", ptx)) == {"v4"}
    # Single floats are the noise and the taps.
    loads = set(re.findall(r"\bld\.global\.(\S+)", ptx))
    assert {load for load in loads if not load.startswith("nc.v4.")} <= {"nc.f32", "nc.b32"}


def test_float16_compiles_for_cards_without_bfloat16():
    assert compiled(Variant("bias_act", torch.float16, 8), (7, 5)).cubin.startswith(b"\x7fELF")


def test_an_unsupported_card_is_an_error_that_says_so():
    with pytest.raises(KernelError, match="gpu-architecture"):
        compiled(Variant("modulate", torch.float32, 4), (3, 0))
