"""What training relies on from every extractor."""

import copy

import pytest
import torch
from torch._subclasses import FakeTensorMode

from tests.extractors.helpers import SPECS, build, disc, noise_photos


@pytest.fixture(params=[spec.name for spec in SPECS])
def extractor(request):
    return build(request.param)


def sketch_and_gradient(extractor, photos, bfloat16=False):
    photos = photos.clone().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        sketches = extractor(photos)
    return sketches.detach(), torch.autograd.grad(sketches.sum(), photos)[0]


@pytest.mark.parametrize("bfloat16", [False, True])
def test_flat_and_unclipped_photos_give_sketches_in_range(extractor, bfloat16):
    flat = torch.tensor([-1, 0, 0.3, 1.5]).view(4, 1, 1, 1).expand(4, 3, 8, 8)
    photos = torch.cat([flat, 1e-4 * noise_photos(1, 8), 5 * noise_photos(1, 8)])
    sketches, gradient = sketch_and_gradient(extractor, photos, bfloat16)
    assert (sketches.shape, sketches.dtype) == ((6, 1, 8, 8), torch.float32)
    assert sketches.abs().max() <= 1
    assert gradient.isfinite().all()


def test_a_sketch_ignores_its_batch_mates(extractor):
    photos = torch.cat([disc(16).expand(1, 3, 16, 16), noise_photos(2, 16)])
    torch.testing.assert_close(extractor(photos)[:1], extractor(photos[:1]), atol=1e-3, rtol=0)


def test_grey_is_drawn_as_three_equal_channels(extractor):
    grey = disc(16)
    torch.testing.assert_close(
        extractor(grey), extractor(grey.repeat(1, 3, 1, 1)), atol=1e-3, rtol=0
    )


def test_bfloat16_channels_last_agrees_with_float32(extractor):
    photos = disc(32) + noise_photos(2, 32) / 4
    sketches, gradient = sketch_and_gradient(extractor, photos)
    fast_sketches, fast_gradient = sketch_and_gradient(
        copy.deepcopy(extractor).to(memory_format=torch.channels_last),
        photos.contiguous(memory_format=torch.channels_last),
        bfloat16=True,
    )
    # bfloat16 keeps eight bits, and its errors flip some ReLUs in each of up to 23 layers.
    assert (fast_sketches - sketches).abs().mean() < 0.02
    assert torch.cosine_similarity(fast_gradient.flatten(), gradient.flatten(), dim=0) > 0.9


def test_large_photos_keep_their_size_and_no_value_reaches_the_host(extractor):
    with FakeTensorMode(allow_non_fake_inputs=True):  # Reading a fake tensor's value raises.
        sketches, gradient = sketch_and_gradient(extractor, torch.empty(2, 3, 1024, 1024))
    assert (sketches.shape, gradient.shape) == ((2, 1, 1024, 1024), (2, 3, 1024, 1024))
