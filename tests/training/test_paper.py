"""The paper's method: its losses, its schedule and what it leaves in the pickle."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin import hookimpl
from sketch_plugin.models import load_generator
from sketch_plugin.photos import batch_indices
from sketch_plugin.sampling import mixed_latents, mixed_ws
from sketch_plugin.training.augmentation import photo_transforms, sketch_transforms, translate
from sketch_plugin.training.critic import ADA_MAX_P
from sketch_plugin.training.small_pipe import SmallPipe
from tests import tiny
from torch_utils_ext.networks import Ops


def test_only_the_mapping_changes_and_w_avg_is_fresh(tune, tiny_model):
    final = tune(sketch_lr=0.5)
    source, tuned = tiny.weights(tiny_model), tiny.weights(final)
    assert tiny.changed(source, tuned) == {name for name in source if name.startswith("mapping.")}
    assert not tiny.changed(tuned, tiny.weights(final, "G"))
    mapping = load_generator(final).mapping
    w = mapping.w(torch.randn(100_000, 8), None)
    assert ((mapping.w_avg - w.mean(0)).abs() < 0.04 * w.std(0)).all()


def test_the_whole_generator_can_train(tune, tiny_model):
    moved = tiny.changed(tiny.weights(tiny_model), tiny.weights(tune(freeze_synthesis=False)))
    assert {"mapping.fc0.weight", "synthesis.b8.conv0.weight", "synthesis.b4.const"} <= moved


def test_the_pickle_never_holds_the_sketch_discriminator(tune, tiny_model, method):
    final = tune(sketch_image_reg=0)
    assert not tiny.changed(tiny.weights(tiny_model, "D"), tiny.weights(final, "D"))
    full = method()
    assert [critic.network is full.discriminator for critic in full.critics] == [False, True]


def test_one_shared_pass_gives_each_player_the_gradient_of_its_own_loss(method, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # As the runner has it.
    paper = method(fp32=True, aug="noaug", gamma=0)
    sketch, photo = paper.critics
    for player in (paper.g, paper.d):
        monkeypatch.setattr(player, "update", lambda: None)
    torch.manual_seed(0)
    paper.step(1)

    torch.manual_seed(0)
    (drawn, labels), (real, _) = sketch.reals(1), photo.reals(1)
    latents = mixed_latents(paper.live, 4, 0.9)
    sketch(drawn, labels)  # draws the random numbers that the step's real pass drew
    fake = paper.live.synthesis(mixed_ws(paper.live, *latents, labels))

    def loss(critic, images, sign):
        return F.softplus(sign * critic.network(images.expand(-1, 3, -1, -1), None)).mean()

    extracted = paper.run.extractor(fake)
    g_loss = loss(sketch, extracted, -1) + 0.7 * loss(photo, fake, -1)
    d_loss = loss(sketch, extracted, 1) + loss(sketch, drawn, -1)
    d_loss = d_loss + 0.7 * (loss(photo, fake, 1) + loss(photo, real, -1))
    for player, total in ((paper.g, g_loss), (paper.d, d_loss)):
        wanted = torch.autograd.grad(total, player.weights, retain_graph=True)
        assert all(gradient.any() for gradient in wanted)
        torch.testing.assert_close([w.grad for w in player.weights], list(wanted))
    assert all(weight.grad is None for weight in paper.live.synthesis.parameters())


def test_a_penalty_steps_only_the_weights_that_it_reaches(method):
    class TwoBiases:
        @hookimpl
        def sketchgan_r1(self, critic):
            critic.network.b4.fc.bias.sum().backward()
            critic.network.b4.out.bias.grad = torch.ones_like(critic.network.b4.out.bias)
            return True

    paper = method(plugins=[TwoBiases()], sketch_image_reg=0)
    paper.step(0)
    names = [name for name, _ in paper.critics[0].network.named_parameters()]
    steps = zip(names, paper.d.adam.state_dict()["steps"], strict=True)
    assert {name for name, count in steps if count == 2} == {"b4.fc.bias", "b4.out.bias"}


def test_r1_is_lazy_and_weighted(tune):
    calls = []

    class Spy:
        @hookimpl
        def sketchgan_r1(self, critic, reals, gamma, gain):
            calls.append((critic.name, reals.shape[1], gamma, gain))

    tune(sketch_steps=17, batch=4, plugins=[Spy()])  # Unset, a GPU would try a step first.
    assert calls == [("sketch", 1, 10, 16), ("", 3, 10, 16 * 0.7)] * 2


def test_fused_ops_and_twins_train_alike(tune):
    class Twins:
        @hookimpl
        def sketchgan_ops(self):
            return Ops()

    fused, plain = tune(fp32=True), tune(plugins=[Twins()])
    # Adam's first steps are near +-lr whatever the gradient's size, which magnifies tiny ones.
    for key in ("G_ema", "D"):
        torch.testing.assert_close(
            tiny.weights(fused, key), tiny.weights(plain, key), atol=5e-4, rtol=0
        )


def test_a_shift_of_w_is_all_that_its_variant_trains(tune, tiny_model):
    final = tune(sketch_w_shift=True, sketch_lr=0.05)
    moved = tiny.changed(tiny.weights(tiny_model), tiny.weights(final)) - {"mapping.w_avg"}
    assert moved
    assert all(name.endswith("affine.bias") for name in moved)


def test_the_sketch_critic_can_start_from_scratch(method):
    kept, fresh = (method(sketch_d_scratch=scratch).critics[0].network for scratch in (False, True))
    assert kept.b8.conv0.bias.any()
    assert method(sketch_d_scratch=True).critics[1].network.b8.conv0.bias.any()
    assert not fresh.b8.conv0.bias.any()
    assert fresh.b8.conv0.weight.std().item() == pytest.approx(1, abs=0.1)
    assert not torch.equal(kept.b8.conv0.weight, fresh.b8.conv0.weight)


def test_weight_regularisation_holds_the_mapping_back(tune, tiny_model):
    def distance(strength):
        final = tune(sketch_steps=20, sketch_image_reg=0, sketch_weight_reg=strength)
        name = "mapping.fc1.weight"
        return (tiny.weights(final)[name] - tiny.weights(tiny_model)[name]).abs().mean()

    assert distance(1000) < distance(0) / 3


@pytest.mark.parametrize(("count", "batch"), [(1, 1), (1, 16), (3, 5), (9, 2)])
def test_any_number_of_sketches_with_any_batch(count, batch, tune, tmp_path):
    final = tune(sketch_data=tiny.write_sketches(tmp_path / "some", count), batch=batch)
    seen = sum(line["Loss/sketch/scores/real"]["num"] for line in tiny.statistics(final.parent))
    assert seen == 3 * batch


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_batches_use_every_item_equally(count, batch, seed):
    drawn = [i for step in range(count) for i in batch_indices(count, batch, seed, step)]
    assert sorted(drawn) == sorted([*range(count)] * batch)


@pytest.mark.parametrize("settings", [{"c_dim": 3}, {"channels": 1}, {"architecture": "resnet"}])
def test_other_kinds_of_model(settings, tune, tmp_path, photo_folder):
    model = tiny.write_model(tmp_path / "other.pkl", **settings)
    for data in (None, photo_folder):
        final = tune(resume=model, data=data, aug="fixed", p=0.5)
        assert "mapping.fc0.weight" in tiny.changed(tiny.weights(model), tiny.weights(final))


def test_freezed_counts_layers_from_the_input(tune, tmp_path):
    model = tiny.write_model(tmp_path / "resnet.pkl", architecture="resnet")
    before = tiny.weights(model, "D")
    moved = tiny.changed(before, tiny.weights(tune(resume=model, freezed=5), "D"))
    still = {name for name in before if name.endswith("weight")} - moved
    layers = ["b16.fromrgb", "b16.conv0", "b16.conv1", "b16.skip", "b8.conv0"]
    assert still == {f"{layer}.weight" for layer in layers}


def test_mirror_flips_photos_and_never_sketches(method, photo_folder):
    sketch, photo = method(data=photo_folder, mirror=True, batch=32).critics

    def brighter_on_the_left(images):
        return set((images[..., :8].sum([1, 2, 3]) > images[..., 8:].sum([1, 2, 3])).tolist())

    assert brighter_on_the_left(photo.reals(0)[0]) == {True, False}
    assert brighter_on_the_left(sketch.reals(0)[0]) == {False}


def test_each_critic_has_its_own_capped_ada(method):
    sketch, photo = method(aug="ada", batch=5000).critics
    for step in range(40):
        sketch.adapt(step, torch.tensor([1.0, 1.0]))
        photo.adapt(step, torch.tensor([1.0, 0.0]))
    assert (sketch.p.item(), photo.p.item()) == (pytest.approx(ADA_MAX_P), 0)


def test_sketches_turn_only_when_augpipe_asks():
    turning = {"xflip", "rotate90", "rotate"}
    assert sketch_transforms(None) == photo_transforms(None) - turning
    assert turning <= sketch_transforms("bg") < photo_transforms("bgc")
    assert sketch_transforms("bgcfnc") - sketch_transforms("bgcf") == {"noise", "cutout"}


def test_translation_reaches_an_eighth_and_fills_with_grey():
    torch.manual_seed(0)
    images = torch.ones(400, 1, 16, 16)
    images[:, :, 8, 8] = -1
    moved = translate(images, 1 / 8)
    places = {tuple(place) for place in (moved == -1).nonzero()[:, 2:].tolist()}
    assert places == {(y, x) for y in range(6, 11) for x in range(6, 11)}
    assert moved.unique().tolist() == [-1, 0, 1]


@pytest.mark.parametrize("transform", sorted(photo_transforms("bgcfnc")))
def test_each_small_transform_follows_p(transform, device):
    torch.manual_seed(0)
    images, p = torch.randn(64, 3, 16, 16, device=device), torch.zeros([], device=device)
    pipe = SmallPipe(frozenset([transform]), p)
    torch.testing.assert_close(pipe(images), images, atol=1e-4, rtol=0)
    p += 0.5
    assert 6 <= ((pipe(images) - images).abs().amax([1, 2, 3]) > 1e-3).sum() <= 44
