import numpy as np
import pytest
import timm
import torch
from cleanfid import fid
from cleanfid.inception_torchscript import InceptionV3W
from cleanfid.resize import build_resizer
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin import UserError
from sketch_plugin.downloads import fetch
from sketch_plugin.metrics.features import INCEPTION_URL, VGG_URL, clean_resize, load_features
from sketch_plugin.metrics.reals import Reals
from sketch_plugin.pictures import to_signed
from tests.metrics.stand_ins import fill_download_cache, small_networks

CPU = torch.device("cpu")


@given(st.integers(4, 700), st.integers(4, 700))
def test_resizing_is_clean_fids(height, width):
    pixels = np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)
    ours = clean_resize(to_signed(torch.from_numpy(pixels).permute(2, 0, 1))[None], 299)
    wanted = to_signed(torch.from_numpy(build_resizer("clean")(pixels)))
    torch.testing.assert_close(ours[0].permute(1, 2, 0), wanted, atol=1e-5, rtol=0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_folders_inception_features_are_clean_fids(shapes, tmp_path, device):
    (tmp_path / "inception-2015-12-05.pt").write_bytes(fetch(INCEPTION_URL).read_bytes())
    theirs = InceptionV3W(tmp_path, download=False)
    wanted = fid.get_folder_features(str(shapes), theirs, num_workers=0, device=CPU, verbose=False)
    ours = Reals(shapes, (3, 128, 128), device).features(load_features("inception", device))
    assert wanted.std(0).max() > 0.01
    np.testing.assert_allclose(ours, wanted, atol=1e-5)


@pytest.mark.parametrize(("name", "url"), [("inception", INCEPTION_URL), ("nvidia-vgg16", VGG_URL)])
def test_a_damaged_download_is_named(name, url, tmp_path, monkeypatch):
    monkeypatch.setenv("DNNLIB_CACHE_DIR", str(fill_download_cache(tmp_path, *small_networks())))
    fetch(url).write_bytes(fetch(url).read_bytes()[:500])
    with pytest.raises(UserError, match=f"{fetch(url).name}: is damaged"):
        load_features(name)


@pytest.mark.parametrize(("name", "width"), [("resnet18", 512), ("dinov2", 384)])
def test_timm_networks_take_small_grey_pictures_and_pass_gradients(name, width, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **kw: create(name, **kw))
    network, pictures = load_features(name), torch.rand(1, 1, 16, 16, requires_grad=True)
    assert network(pictures.detach()).shape == (1, width)
    network.perceptual(pictures)[:, ::2].sum().backward()
    assert pictures.grad.abs().sum() > 0
    assert all(weight.grad is None for weight in network.parameters())


def test_a_hub_that_cannot_be_reached_is_a_plain_error(monkeypatch):
    def offline(*_, **__):
        raise RuntimeError("no connection")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(UserError, match=r"timm/vgg16.*no connection"):
        load_features("vgg16")
