"""MobileStyleGAN's files: its author's wheel and checkpoint, and ours."""

import ast
import os
import zipfile
from pathlib import Path

import pytest
import torch

from sketch_plugin.converting import convert
from sketch_plugin.errors import UserError
from sketch_plugin.models import load_generator, read_model
from sketch_plugin.sampling import seeded_inputs, synthesise
from tests import tiny
from torch_utils_ext.ops import FusedOps, use_ops
from torch_utils_ext.pickles import PickleError, Snapshot

from .mobile_samples import STEM, random_checkpoint, wheel_files, zipped
from .samples import assert_close
from .test_peers import assert_ours_agree, peer

XML, NUMBERS = (STEM.format("Synthesis") + suffix for suffix in (".xml", ".bin"))


def given_path(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what}: set {variable}")
    return Path(os.environ[variable]).resolve()


def pictures(generator):
    ws = generator.mapping(*seeded_inputs(generator, 2 * generator.num_ws, 0))[:, 0]
    return generator.synthesis(ws.view(2, generator.num_ws, -1), noise_mode="const")


@pytest.fixture(scope="module")
def files():
    return wheel_files(tiny.mobile())


def test_a_wheel_opens_and_converts_there_and_back(files, saved, tmp_path, caplog):
    model = saved(zipped(files))
    for name in ("a.pkl", "b.safetensors", "c.pkl"):
        model = convert(model, tmp_path / name)
        assert_close(pictures(load_generator(model)), pictures(tiny.mobile()))
    assert caplog.text.count("Belousov") == caplog.text.count("non-commercial") == 3
    generator = load_generator(model)
    w = generator.mapping.w(*seeded_inputs(generator, 4096, 1))
    assert (generator.mapping.w_avg - w.mean(0)).norm() < 0.1 * w.std(0).norm()


def test_a_layer_without_noise_opens(saved):
    generator = tiny.mobile()
    generator.synthesis.b8.conv0.noise_strength.zero_()
    opened = load_generator(saved(zipped(wheel_files(generator))))
    assert_close(pictures(opened), pictures(generator))


def test_its_pickle_holds_the_weights_once_and_source_for_the_hosts_python(files, saved, tmp_path):
    contents = read_model(convert(saved(zipped(files)), tmp_path / "a.pkl")).contents
    assert contents["G"] is contents["G_ema"]
    source = contents["G"].source
    ast.parse(source, feature_version=(3, 7))
    assert "torch_utils_ext" not in source


def replaced(files, name, old, new):
    assert old in files[name]
    return zipped({**files, name: files[name].replace(old, new, 1)})


def flipped(data):
    at = len(data) * 2 // 3
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


NOT_ITS_GRAPHS = "graphs are not those of random-face"
FAULTS = {
    "truncated": (lambda f: zipped(f)[:-99], "truncated or damaged"),
    "flipped bit": (lambda f: flipped(zipped(f)), "truncated or damaged"),
    "another package": (lambda f: zipped({"a-1.dist-info/WHEEL": b""}), "only one that opens"),
    "no numbers": (lambda f: zipped({XML: f[XML]}), NOT_ITS_GRAPHS),
    "few numbers": (lambda f: zipped({**f, NUMBERS: f[NUMBERS][:999]}), NOT_ITS_GRAPHS),
    "no xml": (lambda f: zipped({**f, XML: b"text"}), NOT_ITS_GRAPHS),
    "another graph": (lambda f: replaced(f, XML, b'"Convolution"', b'"Relu"'), NOT_ITS_GRAPHS),
    "entities": (lambda f: replaced(f, XML, b"<net>", b"<!DOCTYPE net []><net>"), "entities"),
    "overclaim": (lambda f: replaced(f, XML, b'size="', b'size="99999999'), "claims more"),
    "number bomb": (lambda f: zipped({**f, NUMBERS: bytes(10**7)}), "too large"),
    "xml bomb": (lambda f: zipped({**f, XML: b" " * 10**7}), "too large"),
    "bzip2": (lambda f: zipped(f, zipfile.ZIP_BZIP2), "packed again"),
    "nan": (lambda f: zipped({**f, NUMBERS: b"\xff" * 4 + f[NUMBERS][4:]}), "not all finite"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_wheel_is_refused_in_plain_words(fault, files, saved):
    make, words = FAULTS[fault]
    with pytest.raises(UserError, match=words):
        load_generator(saved(make(files)))


def test_a_checkpoint_opens_whatever_lies_beside_the_student(tmp_path):
    weights, path = random_checkpoint(), tmp_path / "model.ckpt"
    torch.save({"state_dict": weights, "callbacks": {Path: {"best": Path("a")}}}, path)
    snapshot = read_model(path)
    generator = snapshot.generator()
    assert snapshot.is_mobile and not snapshot.has_discriminator
    assert torch.equal(generator.mapping.w_avg, weights["style_mean"][0, 0])
    assert pictures(generator).shape == (2, 3, 16, 16)
    assert torch.equal(pictures(load_generator(path)), pictures(generator))


@pytest.mark.parametrize(
    ("lost", "words"), [("mapping_net", "without its mapping"), ("conv2.conv.style_inv", "damaged")]
)
def test_an_incomplete_checkpoint_is_refused(lost, words, tmp_path):
    weights = {name: value for name, value in random_checkpoint().items() if lost not in name}
    torch.save({"state_dict": weights}, tmp_path / "model.ckpt")
    with pytest.raises(UserError, match=words):
        load_generator(tmp_path / "model.ckpt")


@pytest.mark.parametrize("suffix", [".pt", ".pth"])
def test_formats_that_cannot_hold_it_say_so(suffix, tmp_path):
    with pytest.raises(UserError, match=r"is a MobileStyleGAN.*\.pkl or \.safetensors"):
        convert(tiny.write_mobile(tmp_path / "a.pkl"), tmp_path / f"b{suffix}")


def test_it_has_no_discriminator_to_add():
    with pytest.raises(PickleError, match=r"no discriminator.*fast method") as refusal:
        Snapshot.of(tiny.mobile()).discriminator()
    assert "--discriminator" not in str(refusal.value)


def test_the_host_runs_it_and_saves_it_again(host_checkout, tmp_path):
    tiny.write_mobile(tmp_path / "model.pkl")
    peer(host_checkout, "legacy_half", tmp_path)
    peer(host_checkout, "legacy_load", tmp_path)
    assert_ours_agree(tmp_path / "model.pkl", tmp_path / "model.seen")
    assert_ours_agree(tmp_path / "again.pkl", tmp_path / "model.seen")


def test_a_checkpoint_draws_what_its_authors_classes_draw(tmp_path):
    checkout = given_path("SKETCHGAN_TEST_MOBILESTYLEGAN", "a checkout of MobileStyleGAN.pytorch")
    pytest.importorskip("pywt", reason="its classes need pytorch_wavelets and PyWavelets")
    peer(checkout, "mobile_save", tmp_path)
    z, (first, *pairs), images = torch.load(tmp_path / "model.seen")
    generator = load_generator(tmp_path / "model.ckpt")
    noises = [first, *(noise for pair in pairs for noise in pair)]
    for ours, theirs in zip(generator.synthesis.buffers(), noises, strict=True):
        ours.copy_(theirs[0, 0])
    ws = generator.mapping.w(z, None).view(2, generator.num_ws, -1)
    assert_close(generator.synthesis(ws, noise_mode="const"), images)


def test_the_real_wheel_draws_what_openvino_draws():
    wheel = given_path("SKETCHGAN_TEST_WHEEL", "the wheel of random-face 2021.7.21.1")
    pytest.importorskip("openvino")
    from benchmarks.mobile import in_openvino

    generator = load_generator(wheel)
    z, _ = seeded_inputs(generator, 1, 0)
    w = in_openvino(wheel, "Mapping")(z).clone()
    torch.testing.assert_close(generator.mapping.w(z, None), w, atol=1e-4, rtol=0)
    wanted = in_openvino(wheel, "Synthesis")(w).clone()
    for network in (generator, use_ops(load_generator(wheel), FusedOps())):
        # An eighth of a grey level: float32's rounding, grown through 16 layers.
        torch.testing.assert_close(synthesise(network, w), wanted, atol=1e-3, rtol=0)
