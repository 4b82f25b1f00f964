import pytest
import torch
import torch.nn.functional as F
from torch.autograd import gradcheck, gradgradcheck

from torch_utils_ext.grid_sample import grid_sample


@pytest.fixture
def inputs():
    """Non-contiguous images, and a grid that reaches outside them."""
    options = {"generator": torch.Generator().manual_seed(0), "dtype": torch.float64}
    images = torch.randn(2, 2, 4, 3, **options).transpose(2, 3).requires_grad_()
    return images, torch.rand(2, 2, 5, 2, **options) * 3 - 1.5


def test_values_are_torchs(inputs):
    assert torch.equal(grid_sample(*inputs), F.grid_sample(*inputs, align_corners=False))


def test_three_orders_of_derivatives(inputs):
    images, grid = inputs

    def first_derivative(images):
        total = grid_sample(images, grid).sin().sum()
        return torch.autograd.grad(total, images, create_graph=True)[0]

    assert gradcheck(lambda images: grid_sample(images, grid), images)
    assert gradcheck(first_derivative, images)
    assert gradgradcheck(first_derivative, images)


def test_a_learned_grid_keeps_its_gradient(inputs):
    images, grid = inputs
    assert gradcheck(grid_sample, (images, grid.requires_grad_()))


def test_autocast_with_mixed_types(inputs):
    images, grid = inputs[0].detach().bfloat16().requires_grad_(), inputs[1].bfloat16()
    with torch.autocast("cpu"):
        ours, torchs = grid_sample(images, grid), F.grid_sample(images, grid, align_corners=False)
    assert torch.equal(*(torch.autograd.grad(each.sum(), images)[0] for each in (ours, torchs)))
