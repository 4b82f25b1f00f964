import io
import os
import pickle
import pickletools
from collections import OrderedDict

import numpy as np
import pytest
import torch

from sketch_plugin import UserError
from sketch_plugin.models import load_generator
from tests import tiny
from torch_utils_ext.networks import ARCHITECTURES
from torch_utils_ext.pickles import PickleError, Snapshot
from torch_utils_ext.pickles.records import EasyDict, Record


def named_globals(data):
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return lambda *arguments: {}

    Spy(io.BytesIO(data)).load()
    return found


@pytest.mark.parametrize("c_dim", [0, 3])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_networks_come_back_as_they_went(architecture, c_dim, tmp_path):
    settings = {"architecture": architecture, "c_dim": c_dim, "conv_clamp": 0.8, "num_fp16_res": 1}
    generator, discriminator = tiny.networks(**settings)
    snapshot = Snapshot.read(tiny.write_model(tmp_path / "model.pkl", **settings))
    z, c = torch.randn(4, 8), torch.randn(4, c_dim)
    images = generator(z, c, noise_mode="const")
    assert torch.equal(snapshot.generator()(z, c, noise_mode="const"), images)
    assert torch.equal(snapshot.discriminator()(images, c), discriminator(images, c))
    assert snapshot.generator().synthesis.b16.use_fp16


def test_what_is_written_suits_an_old_stack(tiny_model, tmp_path):
    snapshot = Snapshot.read(tiny_model)
    snapshot.contents["training_set_kwargs"] = EasyDict(gain=np.float64(0.5), size=np.int64(7))
    (tmp_path / "numpy.pkl").write_bytes(snapshot.to_bytes())
    again = Snapshot.read(tmp_path / "numpy.pkl")
    assert again.contents["training_set_kwargs"] == {"gain": 0.5, "size": 7}
    data = again.to_bytes()
    assert max(opcode.proto for opcode, _, _ in pickletools.genops(data)) <= 4
    assert named_globals(data) == {
        "collections.OrderedDict",
        "dnnlib.util.EasyDict",
        "torch._utils._rebuild_parameter",
        "torch._utils._rebuild_tensor_v2",
        "torch.storage._load_from_bytes",
        "torch_utils.persistence._reconstruct_persistent_obj",
    }


def test_an_update_starts_from_g_ema_and_shares_nothing(tiny_model):
    source = Snapshot.read(tiny_model)
    source.contents["G"]["synthesis.b4.const"].zero_()
    generator = source.generator()
    generator.mapping.fc0.bias += 1
    updated = source.updated(generator).contents
    before = dict(source.contents["G_ema"].tensors())
    for key in ("G", "G_ema"):
        assert tiny.changed(before, dict(updated[key].tensors())) == {"mapping.fc0.bias"}
    assert updated["G"]["mapping.w_avg"] is not updated["G_ema"]["mapping.w_avg"]


@pytest.mark.parametrize("psi", [1, 0.5])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_shifted_model_draws_w_plus_the_shift(architecture, psi, tmp_path):
    source = Snapshot.of(*tiny.networks(architecture))
    generator, z, shift = source.generator(), torch.randn(4, 8), torch.randn(1, 12)
    (tmp_path / "shifted.pkl").write_bytes(source.shifted(shift).to_bytes())
    wanted = generator.synthesis(generator.mapping(z, None, psi) + shift, noise_mode="const")
    drawn = load_generator(tmp_path / "shifted.pkl")(z, None, psi, noise_mode="const")
    torch.testing.assert_close(drawn, wanted, atol=1e-4, rtol=0)
    assert not tiny.changed(generator.state_dict(), source.generator().state_dict())


class Call:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


def test_no_code_in_the_file_runs(tiny_model, tmp_path):
    marker, path = tmp_path / "ran", tmp_path / "model.pkl"
    payload = Call(os.mkdir, str(marker))
    nested = io.BytesIO()
    torch.save(payload, nested, _use_new_zipfile_serialization=False)
    for hidden in (payload, Call(torch.storage._load_from_bytes, nested.getvalue())):
        path.write_bytes(pickle.dumps({"G_ema": hidden}))
        with pytest.raises(PickleError):
            Snapshot.read(path)
    snapshot = Snapshot.read(tiny_model)
    snapshot.contents["G_ema"].source = f"import os; os.mkdir({str(marker)!r})"
    path.write_bytes(snapshot.to_bytes())
    assert load_generator(path).img_resolution == tiny.SIZE
    assert not marker.exists()


def test_a_tensor_cannot_claim_more_than_its_data(tmp_path):
    storage = Call(
        torch.storage._load_from_bytes, torch.zeros(1).__reduce_ex__(4)[1][0].__reduce__()[1][0]
    )
    huge = Call(torch._utils._rebuild_tensor_v2, storage, 0, (2**40,), (0,), False, OrderedDict())
    (tmp_path / "huge.pkl").write_bytes(pickle.dumps(huge))
    with pytest.raises(PickleError, match="larger than"):
        Snapshot.read(tmp_path / "huge.pkl")


def stylegan3(model):
    snapshot = Snapshot.read(model)
    layer = Record("SynthesisInput", "", {"size": np.array([36, 36])})
    snapshot.contents["G_ema"]["synthesis"].state["_modules"] = {"input": layer}
    return snapshot.to_bytes()


def altered(model, change):
    snapshot = Snapshot.read(model)
    change(snapshot.contents["G_ema"]["synthesis.b8.conv1"])
    return snapshot.to_bytes()


BAD_FILES = {
    "is empty": lambda model: b"",
    "truncated": lambda model: model.read_bytes()[:-2000],
    "web page": lambda model: b"\n<!DOCTYPE html><title>Quota exceeded</title>",
    "Git LFS": lambda model: b"version https://git-lfs.github.com/spec/v1\n",
    "not a network pickle": lambda model: pickle.dumps([1, 2]),
    "TensorFlow": lambda model: b"\x80\x03cdnnlib.tflib.network\nNetwork\n)\x81.",
    "StyleGAN3": stylegan3,
    "not all finite": lambda model: altered(model, lambda conv: conv["bias"].fill_(torch.nan)),
    "conv1.extra": lambda model: altered(
        model, lambda conv: conv.state["_buffers"].update(extra=torch.zeros(1))
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(cause, tiny_model, tmp_path):
    path = tmp_path / "cat.pkl"
    path.write_bytes(BAD_FILES[cause](tiny_model))
    with pytest.raises(UserError) as refusal:
        load_generator(path)
    assert refusal.value.message.startswith(f"{path}: ")
    assert cause in refusal.value.message.removeprefix(str(path))
    assert "\n" not in refusal.value.message
