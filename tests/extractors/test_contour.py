import pytest
import torch
import torch.nn.functional as F

from sketch_plugin.extractors.contour import Contour
from tests.extractors.helpers import assert_outlines_disc, disc, distance_outside_disc, noise_photos

contour = Contour()


@pytest.mark.parametrize("size", [16, 32, 64, 128, 256, 1024])
def test_outlines_at_every_size(size):
    assert_outlines_disc(contour, disc(size))


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        pytest.param([1.0], [-1.0], id="white on black"),
        pytest.param([-0.85], [-1.0], id="nearly black on black"),
        pytest.param([0.6], [1.0], id="pale on white"),
        pytest.param([0.4, -0.4, 0.0], [-0.4, 0.4, 0.0], id="red on equally bright green"),
        pytest.param([0.2, 0.2, -0.4], [-0.2, -0.2, 0.4], id="yellow on equally bright blue"),
    ],
)
def test_strokes_are_alike_whatever_the_contrast(inside, outside):
    assert_outlines_disc(contour, disc(32, inside, outside))


def test_a_blurred_edge_gets_the_same_stroke():
    assert_outlines_disc(contour, torch.tanh(distance_outside_disc(64) / 2)[None, None] / 2)


def test_texture_inside_an_object_is_left_out():
    texture = noise_photos(1, 64)[:, :1] * (distance_outside_disc(64) < 0)
    assert_outlines_disc(contour, disc(64, [0.3], [-0.8]) + 0.3 * texture)


@pytest.mark.parametrize("level", [-1.0, 0.0, 1.0])
def test_faint_noise_leaves_the_paper_white(level):
    assert contour(level + 0.02 * noise_photos(2, 32)[:, :1]).min() == 1


def test_enlarged_strokes_stay_crisp():
    sketch = contour(disc(1024))
    assert (sketch.abs() < 0.9).sum() < 0.25 * (sketch < 0).sum()


def test_gradients_move_a_shape_onto_its_sketch():
    target = contour(disc(32, shift_px=2.0))
    shift_px = torch.zeros((), requires_grad=True)
    optimiser = torch.optim.SGD([shift_px], lr=0.02)
    for _ in range(40):
        optimiser.zero_grad()
        difference = contour(disc(32, shift_px=shift_px)) - target
        F.avg_pool2d(difference, 5, stride=1).square().sum().backward()
        optimiser.step()
    assert shift_px.item() == pytest.approx(2, abs=0.1)
