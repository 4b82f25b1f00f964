import runpy

import pytest
import torch

from sketch_plugin.extractors import load_extractor
from tests.extractors.helpers import (
    NETWORKS,
    SPECS,
    assert_outlines_disc,
    build,
    checkpoint,
    disc,
    noise_photos,
)

# Every third pixel of the diagonal, as the original definitions compute it from the same weights.
RECORDED = {
    "photosketch": [-0.2701, -0.317, 0.1831, 0.1065, 0.3082, -0.2267],
    "informative-drawings": [-0.1846, -0.1176, -0.3773, -0.5055, -0.3652, -0.2524],
    "teed": [0.426, 0.7734, 0.6948, 0.623, 0.1924, 0.531],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_matches_outputs_recorded_from_the_original(name):
    network = build(name).edge_logits if name == "teed" else build(name)
    output = network(noise_photos(1, 16))
    assert output[0, 0].diagonal()[::3].tolist() == pytest.approx(RECORDED[name], abs=2e-4)


def test_photosketch_matches_gansketching_on_one_image(peer_checkout):
    definitions = runpy.run_path(str(peer_checkout / "training/networks/pix2pix.py"))
    theirs = definitions["ResnetGenerator"](3, 1, n_blocks=9).train()
    theirs.load_state_dict(checkpoint("photosketch"))
    photo = noise_photos(1, 32).requires_grad_()
    sketches = [network(photo) for network in (build("photosketch"), theirs)]
    ours, expected = (torch.autograd.grad(sketch.sum(), photo)[0] for sketch in sketches)
    torch.testing.assert_close(*sketches, atol=1e-4, rtol=0)
    # Rounding can flip a ReLU, which changes the gradient by a step.
    assert (ours - expected).norm() < 0.02 * expected.norm()


@pytest.fixture(scope="module")
def teed(real_data):
    return load_extractor(str(real_data / "weights/teed_biped_7.safetensors"), SPECS)


@pytest.mark.parametrize("size", [32, 64, 128, 512])
def test_published_teed_outlines_a_disc(teed, size):
    assert_outlines_disc(teed, disc(size))


@pytest.mark.parametrize("level", [-1.0, 0.0, 1.0])
def test_published_teed_leaves_plain_photos_white_to_the_corners(teed, level):
    assert teed(torch.full((1, 3, 32, 32), level)).min() == 1
