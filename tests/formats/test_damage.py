"""Damaged files and files that claim too much: a working model or one clear line, nothing else."""

import pickle
import pickletools
import struct
import sys
import zipfile
from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.host.processes import python
from torch_utils_ext.pickles import PickleError, Snapshot, rosinality
from torch_utils_ext.pickles.records import Record

from . import samples
from .test_opening import zipped

CONTAINERS = [name for name in samples.WITH_DISCRIMINATOR if "protocol 3" not in name]


@cache
def intact(name):
    return samples.FORMATS[name](*samples.networks())


@cache
def structural_offsets(name):
    """Most of a file is weights, where a changed byte makes just another model."""
    data = intact(name)
    weights = bytearray(len(data))
    for network in samples.networks():
        for tensor in network.state_dict().values():
            values = tensor.numpy().tobytes()
            start = data.find(values)
            while len(values) > 64 and start >= 0:
                weights[start : start + len(values)] = b"\1" * len(values)
                start = data.find(values, start + 1)
    return [offset for offset, is_weight in enumerate(weights) if not is_weight]


def use(path):
    """All that a run does with its source."""
    try:
        snapshot = Snapshot.read(path)
        snapshot.check()
    except PickleError as error:
        assert 0 < len(str(error)) < 400 and "\n" not in str(error)
        return
    generator = snapshot.generator()
    images, discriminator = samples.pictures(generator, psi=0.7), None
    if snapshot.has_discriminator:
        discriminator = snapshot.discriminator()
        discriminator(images, torch.zeros(4, generator.c_dim))
    snapshot.updated(generator, discriminator).to_bytes()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model"


@pytest.mark.parametrize("name", CONTAINERS)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(name, path, share):
    path.write_bytes(intact(name)[: int(len(intact(name)) * share)])
    with pytest.raises(PickleError):
        Snapshot.read(path)


@pytest.mark.parametrize("name", CONTAINERS)
@given(rng=st.randoms(use_true_random=True))
def test_changed_bytes_give_a_model_or_a_clear_error(name, path, rng):
    data, offset = bytearray(intact(name)), rng.choice(structural_offsets(name))
    removed = rng.choice([1, 1, 1, 4, 64])
    data[offset : offset + removed] = rng.randbytes(rng.choice([removed, removed, 0]))
    path.write_bytes(data)
    use(path)


ODD_VALUES = [None, -1, 0, 2**70, float("nan"), "a\nb", [], {}, True, torch.ones(2).long()]
ODD_VALUES += [torch.ones(shape) for shape in ([], [0], [3], [2, 2], [1, 0, 4, 4], [1] * 5)]


def slots(value):
    """Every place in a nest of containers."""
    if isinstance(value, Record | samples.Network):
        value = vars(value)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if not str(key).endswith(("_hooks", "_kwargs")) or key == "static_kwargs":
                yield value, key
                yield from slots(value[key])


LAYOUTS = {
    "pickle": (lambda g, d: Snapshot.of(g, d).contents, lambda data: Snapshot(data).to_bytes()),
    "tensorflow": (lambda g, d: list(samples.tf_networks(g, d)), samples.tf_bytes),
    "rosinality": (samples.training_checkpoint, samples.torch_bytes),
    "state dict": (lambda g, d: {"G": g.state_dict(), "D": d.state_dict()}, samples.torch_bytes),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@given(rng=st.randoms(use_true_random=True))
def test_a_wrong_part_gives_a_model_or_a_clear_error(layout, path, rng):
    make, serialise = LAYOUTS[layout]
    contents = make(*samples.networks())
    container, key = rng.choice(list(slots(contents)))
    container[key] = rng.choice(ODD_VALUES)
    path.write_bytes(serialise(contents))
    use(path)


def huge_storage():
    """torch 1.5's container, with the count of one storage raised to two thousand million."""
    data = samples.torch_bytes({"x": torch.zeros(70000)}, zipped=False)
    return data.replace(b"J" + struct.pack("<i", 70000), b"J" + struct.pack("<i", 2 * 10**9), 1)


def repeated_weights():
    tensors = rosinality.state_dict(samples.networks()[0])
    shared = torch.zeros(500, 500)
    return samples.torch_bytes(tensors | {f"style.{n}.more": shared for n in range(4000)})


def huge_pictures():
    weights = samples.networks()[0].state_dict()
    return samples.torch_bytes(weights | {"synthesis.b65536.conv1.weight": torch.ones(1, 1, 3, 3)})


def endless_nest():
    nest = {}
    for _ in range(40):
        nest = {"a": nest, "b": nest}
    return pickle.dumps(nest)


def huge_safetensor():
    header = b'{"x":{"dtype":"F32","shape":[2000000000],"data_offsets":[0,8000000000]}}'
    return struct.pack("<Q", len(header)) + header


def huge_opcode(name, width, length=2**32 - 1):
    code = next(opcode.code for opcode in pickletools.opcodes if opcode.name == name)
    return lambda: b"\x80\x05N" + code.encode("latin-1") + length.to_bytes(width, "little")


CLAIMS = [
    (huge_storage, "claims a tensor larger"),
    (repeated_weights, "weights; the limit is 500,000,000"),
    (huge_pictures, "65,536 pixels a side"),
    (endless_nest, "more than 100,000 tensors"),
    (huge_safetensor, "truncated or damaged"),
    (lambda: zipped({"m/data.pkl": bytes(10**7)}, zipfile.ZIP_DEFLATED), "was compressed"),
    (huge_opcode("LONG_BINPUT", 4), "truncated or damaged"),
    (huge_opcode("BYTEARRAY8", 8), "truncated or damaged"),
    (huge_opcode("BINBYTES8", 8), "truncated or damaged"),
]
_UNDER_A_CAP = """
import pathlib, psutil, sys
from torch_utils_ext.pickles import PickleError, Snapshot
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, [process.memory_info().vms + 200 * 10**6] * 2)
for path in sys.argv[1:]:
    try:
        Snapshot.read(pathlib.Path(path))
    except PickleError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
def test_great_claims_are_refused_within_200_mb(saved):
    paths = [saved(make(), f"{index}.bin") for index, (make, _) in enumerate(CLAIMS)]
    messages = python("-c", _UNDER_A_CAP, *paths).splitlines()
    for message, (_, cause) in zip(messages, CLAIMS, strict=True):
        assert cause in message


def test_a_file_past_the_limit_is_refused_unread(tiny_model, monkeypatch):
    monkeypatch.setattr("torch_utils_ext.pickles.reading.MAX_FILE_BYTES", 1000)
    with pytest.raises(PickleError, match="bytes; the limit is 1,000"):
        Snapshot.read(tiny_model)
