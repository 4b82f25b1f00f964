import io
import subprocess
import sys
import zipfile

import pytest
import safetensors.torch
import torch

from sketch_plugin.errors import UserError
from sketch_plugin.extractors import ExtractorSpec, load_extractor
from sketch_plugin.extractors.contour import Contour
from tests.extractors.helpers import NETWORKS, SPECS, build, checkpoint, noise_photos


def pth(content, **options):
    buffer = io.BytesIO()
    torch.save(content, buffer, **options)
    return buffer.getvalue()


def old_pth(content):
    return pth(content, _use_new_zipfile_serialization=False)


def cuda_pth(content):
    on_cpu = old_pth(content)
    on_cuda = on_cpu.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")
    assert on_cuda != on_cpu
    return on_cuda


def data_parallel_pth(content):
    return pth({f"module.{key}": tensor for key, tensor in content.items()})


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("checkpoints/model.pth", pth(content))
    return buffer.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "download"


def refusal(choice):
    with pytest.raises(UserError) as caught:
        load_extractor(str(choice), SPECS)
    message = caught.value.message
    assert message.startswith(f"{choice}: ")
    assert "\n" not in message
    return message.removeprefix(str(choice))


@pytest.mark.parametrize(
    ("name", "encode"),
    [(name, pth) for name in NETWORKS]
    + [
        ("teed", encode)
        for encode in (old_pth, cuda_pth, data_parallel_pth, safetensors.torch.save)
    ],
)
def test_checkpoints_are_recognised_and_frozen(path, name, encode):
    path.write_bytes(encode(checkpoint(name)))
    extractor = load_extractor(str(path), SPECS)
    torch.testing.assert_close(extractor.state_dict(), build(name).state_dict())
    assert not extractor(noise_photos(1, 8)).requires_grad


def test_a_deeper_informative_drawings_network_is_loaded_whole(path):
    weights = checkpoint("informative-drawings")
    extra = {f"model2.3.conv_block.{i}.weight": torch.ones(256, 256, 3, 3) for i in (1, 5)}
    path.write_bytes(pth(weights | extra))
    tensors = load_extractor(str(path), SPECS).state_dict()
    assert len(tensors) == len(build("informative-drawings").state_dict()) + 2


def test_another_package_can_add_a_name_and_a_checkpoint_layout(path):
    mine = Contour()
    specs = [*SPECS, ExtractorSpec("mine", lambda: mine, lambda _: mine, frozenset({"pen"}))]
    path.write_bytes(pth({"pen": torch.ones(1)}))
    assert load_extractor("mine", specs) is mine
    assert load_extractor(str(path), specs) is mine


def test_contour_needs_no_file():
    assert isinstance(load_extractor("contour", SPECS), Contour)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_by_name_says_where_its_weights_are(name):
    assert "https://" in refusal(name)


def test_wrong_names_and_folders(tmp_path):
    assert "contour, photosketch, informative-drawings, teed" in refusal("canny")
    assert "folder" in refusal(tmp_path)


@pytest.mark.parametrize("encode", [pth, old_pth, safetensors.torch.save])
@pytest.mark.parametrize("kept", [0, 20, 400, -100])
def test_truncated_files(path, encode, kept):
    path.write_bytes(encode(checkpoint("teed"))[:kept])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n<!DOCTYPE html><html>Quota exceeded</html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (zipped({"a": torch.ones(1)}), "unpack"),
        (pth(torch.ones(1)), "no state dict"),
        (pth({"fc.weight": torch.ones(1)}), "another network (first key 'fc.weight')"),
    ],
    ids=["html", "lfs", "zip", "tensor", "other"],
)
def test_other_files(path, content, cause):
    path.write_bytes(content)
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("bias", "cause"),
    [
        (None, "side_1.conv.bias"),
        (torch.ones(1), "side_1.conv.bias of shape [32]"),
        (torch.full((32,), torch.nan), "not finite"),
    ],
)
def test_faulty_tensors(path, bias, cause):
    path.write_bytes(pth(checkpoint("teed") | {"side_1.conv.bias": bias}))
    assert cause in refusal(path)


@pytest.mark.parametrize("encode", [pth, old_pth])
def test_code_in_a_checkpoint_is_not_run(path, encode):
    marker = path.with_name("marker")

    class WritesMarker:
        def __reduce__(self):
            return open, (str(marker), "w")

    path.write_bytes(encode(WritesMarker()))
    assert "never run" in refusal(path)
    assert not marker.exists()


def test_the_hook_module_does_not_import_torch():
    code = "import sys, hooks.extractors; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
