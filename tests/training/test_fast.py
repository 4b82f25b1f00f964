"""The fast method, on the bundled model where quality matters and on a tiny one elsewhere."""

import json

import pytest
import torch
from PIL import Image, ImageDraw

import sketch_plugin
from sketch_plugin import UserError
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.metrics import look_kept
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import render, seeded_inputs
from tests import tiny
from torch_utils_ext.pickles import Snapshot

from .test_runs import InterruptAt

OUTLINES = {
    "trousers": [(44, 8), (84, 8), (86, 120), (69, 120), (64, 44), (59, 120), (42, 120)],
    "sneaker": [(8, 84), (12, 72), (52, 60), (72, 44), (94, 52), (116, 46), (120, 84)],
}


@pytest.fixture
def quick(tune):
    return lambda **options: tune(**{"sketch_method": None, "sketch_bank": 256, **options})


@pytest.fixture(scope="module")
def clothes(tmp_path_factory):
    """Tunes the bundled model to some of the outlines, and returns 300 samples."""

    def run(*names, **options):
        folder = tmp_path_factory.mktemp("outlines")
        for name in names:
            image = Image.new("L", (128, 128), 255)
            ImageDraw.Draw(image).polygon(OUTLINES[name], outline=0, width=2)
            image.save(folder / f"{name}.png")
        final = sketch_plugin.train(
            outdir=folder / "runs",
            resume=BUNDLED_MODEL,
            sketch_data=folder,
            sketch_bank=3072,
            **options,
        )
        return samples(final)

    return run


def samples(model):
    generator = load_generator(model)
    return render(generator, *seeded_inputs(generator, 300, seed=7))


def shares(pictures):
    """Of pictures that are narrow and tall, and of those that are wide and low."""
    lit = pictures.mean(1) > -0.7
    height, width = lit.any(2).sum(1), lit.any(1).sum(1)
    return (height > 1.6 * width).float().mean(), (width > 1.4 * height).float().mean()


def test_samples_take_the_shape_keep_their_look_and_stay_varied(clothes):
    before, after = samples(BUNDLED_MODEL), clothes("sneaker")
    assert shares(before)[1] < 0.35
    assert shares(after)[1] > 0.9
    assert look_kept(before, after)["brightness"] > 0.5
    assert after.flatten(1).amax(1).std() > 0.5 * before.flatten(1).amax(1).std()


def test_two_unlike_sketches_give_both(clothes):
    assert min(shares(clothes("trousers", "sneaker"))) > 0.3


def test_strength_trades_variety_for_faithfulness(clothes):
    def outline_spread(strength):
        return (clothes("sneaker", sketch_strength=strength).mean(1) > -0.7).float().var(0).mean()

    assert outline_spread(1) < 0.8 * outline_spread(0)


def test_a_reference_picture_steers_colour(clothes, tmp_path):
    def brightness(grey):
        Image.new("RGB", (40, 30), (grey,) * 3).save(tmp_path / "swatch.jpg")
        pictures = clothes("trousers", sketch_colour=tmp_path / "swatch.jpg")
        assert shares(pictures)[0] > 0.8
        return pictures[pictures > -0.7].mean()

    assert brightness(245) > brightness(70) + 0.4


def test_only_the_mapping_changes_and_equal_options_give_equal_models(quick, tiny_model, capsys):
    first = quick(seed=77)
    assert capsys.readouterr().out.startswith("Method:    fast (the default)\n")
    again = quick(seed=77)
    assert "from the cache" in capsys.readouterr().out
    source = tiny.weights(tiny_model)
    assert tiny.changed(source, tiny.weights(first)) == {n for n in source if "mapping." in n}
    assert not tiny.changed(tiny.weights(tiny_model, "D"), tiny.weights(first, "D"))
    assert Image.open(first.with_name("matches.png")).height == 3 * tiny.SIZE
    if not torch.cuda.is_available():
        assert not tiny.changed(tiny.weights(first), tiny.weights(again))


@pytest.mark.parametrize(
    ("options", "method", "refine", "reason"),
    [
        ({}, "fast", False, "the default"),
        ({"batch": 8}, "fast", False, "no effect without refinement: --batch"),
        ({"gamma": 1}, "fast", True, "because of --gamma"),
        ({"kimg": 2, "freezed": 1}, "fast", True, "because of --freezed, --kimg"),
        ({"aug": "noaug", "sketch_method": "fast"}, "fast", True, "because of --aug"),
        ({"freeze_synthesis": False}, "paper", False, "--freeze-synthesis=0"),
    ],
)
def test_flags_choose_the_method(options, method, refine, reason, quick, capsys):
    quick(dry_run=True, sketch_bank=None, sketch_steps=None, **options)
    printed = capsys.readouterr().out
    config = json.loads(printed[printed.index("{") : printed.rindex("}") + 1])
    assert (config["sketch_method"], config["refine"]) == (method, refine)
    assert reason in config["reason"]
    assert config["sketch_bank"] == (16384 if method == "fast" else None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sketch_method": "paper"}, "--sketch-bank: only the fast method"),
        ({"sketch_method": "fast", "freeze_synthesis": False}, "mapping only"),
        ({"sketch_class": 0}, "has no classes"),
        ({"sketch_colour": "nowhere.png"}, "nowhere.png: No such file"),
    ],
)
def test_refusals(options, message, quick, tmp_path):
    with pytest.raises(UserError, match=message):
        quick(**options)
    assert not (tmp_path / "runs").exists()


def test_refinement_starts_from_the_fit(quick, tiny_model):
    fitted, refined = quick(sketch_steps=None), quick(gamma=1, sketch_steps=2)
    source, fit, both = (
        tiny.weights(m)["mapping.fc0.weight"] for m in (tiny_model, fitted, refined)
    )
    assert 0 < (both - fit).norm() < (fit - source).norm() / 10
    assert tiny.changed(tiny.weights(tiny_model, "D"), tiny.weights(refined, "D"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="bit-equal runs need the CPU")
def test_an_interrupted_refinement_continues_to_the_same_bits(quick, tmp_path):
    unbroken = quick(gamma=1, sketch_steps=5)
    with pytest.raises(KeyboardInterrupt):
        quick(gamma=1, sketch_steps=5, plugins=[InterruptAt(2)])
    (run,) = tmp_path.glob("runs/00001-*")
    assert not tiny.changed(tiny.weights(unbroken), tiny.weights(sketch_plugin.train(resume=run)))


def test_conditional_models_for_one_class_or_all(quick, tmp_path):
    model = tiny.write_model(tmp_path / "classes.pkl", c_dim=3)
    z, source = torch.randn(500, 8), load_generator(model).mapping

    def moved(**options):
        tuned = load_generator(quick(resume=model, sketch_steps=None, **options)).mapping
        labels = [label.expand(500, -1) for label in torch.eye(3)]
        return torch.stack([(tuned.w(z, c) - source.w(z, c)).norm() for c in labels])

    everyone, one = moved(), moved(sketch_class=1)
    assert everyone.min() > everyone.max() / 4
    assert max(one[0], one[2]) < one[1] / 4


def test_a_grey_model_with_no_discriminator(quick, tmp_path):
    snapshot = Snapshot.read(tiny.write_model(tmp_path / "grey.pkl", channels=1))
    snapshot.contents["D"] = None
    (tmp_path / "grey.pkl").write_bytes(snapshot.to_bytes())
    assert load_generator(quick(resume=tmp_path / "grey.pkl")).img_channels == 1
    with pytest.raises(UserError, match=r"grey\.pkl: holds no discriminator"):
        quick(resume=tmp_path / "grey.pkl", gamma=1)
