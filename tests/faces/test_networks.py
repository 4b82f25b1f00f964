import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sketch_plugin.faces import networks
from sketch_plugin.faces.critic import FeatureCritic
from sketch_plugin.faces.layout import COMPONENTS, PAPER_WINDOWS, Layout
from sketch_plugin.faces.projection import blend_weights, nearest, project
from sketch_plugin.faces.settings import SIZES

PAPER = networks.Architecture(Layout.scaled(PAPER_WINDOWS, 512))
LISTED = networks.Residual | nn.Conv2d | nn.ConvTranspose2d
SIDES = [512, 192, 160, 128, 128]


def shapes(network, *inputs):
    """(channels, side) after each convolution outside a residual block, and after each block."""
    seen, inner = [], set()
    for layer in network.modules():
        if isinstance(layer, networks.Residual):
            inner |= set(layer.children())
        if isinstance(layer, LISTED) and layer not in inner:
            layer.register_forward_hook(lambda _, __, out: seen.append(tuple(out.shape[1:3])))
    network(*inputs)
    return seen


def twice(channels, sides):
    return [shape for shape in zip(channels, sides, strict=True) for _ in range(2)]


def test_the_windows_are_the_papers():
    expected = [(0, 0, 512), (169, 301, 192), (182, 232, 160), (108, 156, 128), (255, 156, 128)]
    assert list(PAPER.layout.windows) == expected


def test_component_networks_have_the_supplements_shapes():
    with torch.device("meta"):
        parts = networks.Encoders(PAPER), networks.InkDecoders(PAPER)
        mapping, codes = networks.FeatureMapping(PAPER), torch.empty(2, 512)
        for side, encoder, decoder, mapper in zip(SIDES, *parts, mapping.decoders, strict=True):
            down = [side // factor for factor in (2, 4, 8, 16, 32)]
            up, sketches = [*down[3::-1], side], torch.empty(2, 1, side, side)
            assert shapes(encoder, sketches) == twice([32, 64, 128, 256, 512], down)
            assert encoder.linear.weight.shape == (512, 512 * down[-1] ** 2)
            seed = (512, down[-1])
            assert shapes(decoder, codes) == [seed, *twice([256, 128, 64, 32, 32], up), (1, side)]
            assert shapes(mapper, codes) == [seed, *twice([256, 256, 128, 64, 64], up), (32, side)]


def test_generator_and_discriminator_have_the_supplements_shapes():
    with torch.device("meta"):
        maps, photos = torch.empty(2, 32, 512, 512), torch.empty(2, 3, 512, 512)
        down = [(56, 512), (112, 256), (224, 128)]
        expected = [*down, *[(448, 64)] * 10, *down[::-1], (3, 512)]
        assert shapes(networks.Synthesis(PAPER), maps) == expected
        discriminator = networks.Discriminator(PAPER)
        for side, (outputs,) in zip([512, 256, 128], discriminator(maps, photos), strict=True):
            expected = [(64, 2), (128, 4), (256, 8), (512, 8), (512, 8), (1, 8)]
            assert [(out.shape[1], side // out.shape[2]) for out in outputs] == expected
    assert [unit.first.in_channels for unit in discriminator] == [35] * 3


def test_the_shared_first_layer_equals_one_on_joined_channels():
    discriminator = networks.Discriminator(networks.Architecture(PAPER.layout, 0.06))
    maps, photos = torch.randn(2, 32, 32, 32), torch.randn(2, 3, 32, 32)
    joined = nn.functional.leaky_relu(discriminator[0].first(torch.cat([maps, photos], 1)), 0.2)
    torch.testing.assert_close(discriminator(maps, photos)[0][0][0], joined)


def test_pasting_follows_the_papers_order():
    merged = PAPER.layout.paste([torch.full((1, 1, s, s), i) for i, s in enumerate(SIDES)])[0, 0]
    points = [(5, 5), (356, 260), (355, 260), (240, 200), (240, 300)]
    assert [int(merged[point]) for point in points] == [0, 1, 2, 3, 4]


@given(st.sampled_from(SIZES[:3]), st.lists(st.floats(0, 1), min_size=12, max_size=12))
def test_any_windows_fit_the_frame_and_survive_saving(size, numbers):
    shares = {name: numbers[3 * at : 3 * at + 3] for at, name in enumerate(COMPONENTS[1:])}
    layout = Layout.scaled(shares, size)
    assert Layout.scaled(layout.shares, size) == layout
    remainder, *parts = layout.cut(-torch.ones(1, 1, size, size))
    for window, part in zip(layout.windows[1:], parts, strict=True):
        assert part.shape[2:] == (window.side, window.side)
        assert (part == -1).all() and (window.of(remainder) == 1).all()


@pytest.mark.parametrize("count", [1, 3, 10, 30])
def test_weights_solve_the_papers_problem(count, device):
    torch.manual_seed(0)
    codes, near = torch.randn(2, 5, 64).to(device), torch.randn(2, 5, count, 64).to(device)
    offsets = (codes[:, :, None] - near).double()
    gram = offsets @ offsets.mT
    gram += 1e-3 * offsets.square().sum((2, 3), keepdim=True) * torch.eye(count, device=device)
    exact = torch.linalg.solve(gram, torch.ones_like(gram[..., :1]))[..., 0]
    expected = (exact / exact.sum(2, keepdim=True)).float()
    torch.testing.assert_close(blend_weights(codes, near), expected, atol=1e-5, rtol=1e-3)


def test_each_component_has_its_own_neighbours():
    torch.manual_seed(0)
    bank = torch.randn(40, 5, 32)
    codes = bank[[3, 9, 27, 1, 0], range(5)][None]
    assert nearest(codes, bank, 1).flatten().tolist() == [3, 9, 27, 1, 0]
    torch.testing.assert_close(project(codes, bank), codes, atol=0.1, rtol=0)
    assert not (nearest(bank[7:8], bank, 100, own=torch.tensor([7])) == 7).any()


def test_a_bank_of_equal_codes_projects_onto_that_code():
    bank = torch.ones(4, 5, 8)
    torch.testing.assert_close(project(torch.stack([bank[0], -bank[0]]), bank), bank[:2])


def test_a_blend_lies_as_far_from_the_mean_as_its_parts():
    torch.manual_seed(0)
    bank = torch.nn.functional.normalize(torch.randn(400, 5, 64), dim=2) + 3
    distances = (project(torch.randn(6, 5, 64) / 8 + 3, bank) - 3).norm(dim=2)
    torch.testing.assert_close(distances, torch.ones(6, 5), atol=0.05, rtol=0)


@pytest.mark.parametrize(("size", "heads"), [(32, 3), (128, 6), (512, 9)])
def test_the_critic_tells_blur_from_the_photo_and_trains_only_its_heads(size, heads):
    torch.manual_seed(0)
    critic, photo = FeatureCritic(size), torch.rand(1, 3, size, size) * 2 - 1
    with torch.no_grad():
        (same, scores), (other, _) = critic(photo, photo), critic(photo, photo * 0.1)
    assert same < 1e-4 and other > 0.2 and len(scores) == heads
    assert {name[:5] for name, w in critic.named_parameters() if w.requires_grad} == {"heads"}
