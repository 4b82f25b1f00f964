"""The fast method, on the bundled model where quality matters and on a tiny one elsewhere."""

import json
import math
import re
from dataclasses import asdict
from functools import cache

import pytest
import torch
from PIL import Image, ImageDraw

import sketch_plugin
from sketch_plugin import UserError, read_report
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.matching import builtin
from sketch_plugin.matching.settings import Settings
from sketch_plugin.metrics import look_kept
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import render, seeded_inputs
from tests import tiny
from tests.matching.thumbnails import Thumbnails
from torch_utils_ext.networks import Generator
from torch_utils_ext.pickles import Snapshot

from .test_runs import InterruptAt

BOOT = [(67, 26), (90, 29), (113, 23), (113, 54), (119, 79), (116, 102), (92, 102), (90, 94)]
BOOT += [(54, 103), (10, 101), (14, 88), (55, 67)]
OUTLINES = {
    "trousers": [(44, 8), (84, 8), (86, 120), (69, 120), (64, 44), (59, 120), (42, 120)],
    "sneaker": [(8, 84), (12, 72), (52, 60), (72, 44), (94, 52), (116, 46), (120, 84)],
    "boot": BOOT,
    "small-boot": [(x * 0.39 + 8, y * 0.39 + 70) for x, y in BOOT],
    "backward-boot": [(128 - x, y) for x, y in BOOT],
}
DOT = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 128 128">'
    '<rect width="128" height="128" fill="white"/><path d="M40 50h1" stroke="black"/></svg>'
)


@pytest.fixture
def quick(tune):
    return lambda **options: tune(**{"sketch_method": None, "sketch_bank": 256, **options})


@pytest.fixture(scope="module")
def tuned_to(tmp_path_factory):
    """Tunes the bundled model to some of the outlines, or to a "dot", and returns its pickle."""

    @cache
    def run(*names, **options):
        folder = tmp_path_factory.mktemp("outlines")
        for name in names:
            if name == "dot":
                (folder / "dot.svg").write_text(DOT)
                continue
            image = Image.new("L", (128, 128), 255)
            ImageDraw.Draw(image).polygon(OUTLINES[name], outline=0, width=2)
            image.save(folder / f"{name}.png")
        return sketch_plugin.train(
            outdir=folder / "runs",
            resume=BUNDLED_MODEL,
            sketch_data=folder,
            sketch_bank=3072,
            **options,
        )

    return run


@pytest.fixture
def clothes(tuned_to):
    return lambda *names, **options: samples(tuned_to(*names, **options))


def log_of(final):
    return final.with_name("log.txt").read_text()


def samples(model):
    generator = load_generator(model)
    return render(generator, *seeded_inputs(generator, 300, seed=7))


def shares(pictures):
    """Of pictures that are narrow and tall, and of those that are wide and low."""
    lit = pictures.mean(1) > -0.7
    height, width = lit.any(2).sum(1), lit.any(1).sum(1)
    return (height > 1.6 * width).float().mean(), (width > 1.4 * height).float().mean()


def boot_share(pictures):
    """Of those with a high shaft on the right, a toe on the left, and nothing above the toe."""
    lit = (pictures.mean(1) > -0.7).float()
    shaft, toe, above = lit[:, 8:12, 18:27], lit[:, 20:26, 3:12], lit[:, 2:13, 2:12]
    shaft, toe, above = (part.mean([1, 2]) for part in (shaft, toe, above))
    return ((shaft > 0.4) & (toe > 0.4) & (above < 0.05)).float().mean()


def test_samples_take_the_shape_keep_their_look_and_stay_varied(clothes):
    before, after = samples(BUNDLED_MODEL), clothes("sneaker")
    assert shares(before)[1] < 0.35
    assert shares(after)[1] > 0.9
    assert look_kept(before, after)["brightness"] > 0.5
    assert after.flatten(1).amax(1).std() > 0.5 * before.flatten(1).amax(1).std()


def test_two_unlike_sketches_give_both(clothes):
    assert min(shares(clothes("trousers", "sneaker"))) > 0.3


@pytest.mark.parametrize("name", ["boot", "small-boot", "backward-boot"])
def test_a_boot_gives_boots_at_any_size_place_or_facing(name, tuned_to):
    final, backward = tuned_to(name), name == "backward-boot"
    assert boot_share(samples(BUNDLED_MODEL)) < 0.2
    assert boot_share(samples(final)) > 0.75
    assert read_report(final)["sketches"][0]["mirrored"] == backward
    assert ("Mirrored" in log_of(final)) == backward


def test_a_stray_dot_is_left_out_and_takes_no_share(tuned_to):
    final = tuned_to("boot", "dot")
    report = read_report(final)
    boot, dot = report["sketches"]
    assert (boot["left_out"], dot["left_out"], dot["verdict"]) == (False, True, "poor")
    assert (report["verdict"], report["likeness"]) == (boot["verdict"], boot["likeness"])
    assert re.search(r"Left out.*: dot$", log_of(final), re.M)
    assert boot_share(samples(final)) > boot_share(samples(tuned_to("boot"))) - 0.05


def test_dots_alone_are_poor(tuned_to):
    final = tuned_to("dot", sketch_steps=5)
    assert read_report(final)["verdict"] == "poor"
    assert "Verdict: poor" in log_of(final)


def test_the_report_judges_each_sketch_and_records_the_matcher(tuned_to):
    final = tuned_to("trousers", "sneaker")
    report = json.loads(final.with_name("report.json").read_text())
    assert report == read_report(final) == read_report(str(final.parent))
    assert [sketch["name"] for sketch in report["sketches"]] == ["sneaker", "trousers"]
    for judged in (report, *report["sketches"]):
        assert judged["verdict"] in ("good", "partial")
    assert all(sketch["likeness"] > sketch["source_likeness"] for sketch in report["sketches"])
    recorded = {"name": "dinov2", "settings": asdict(Settings()), "bank": 3072}
    assert recorded.items() <= report["matcher"].items()
    assert f"Verdict: {report['verdict']}." in log_of(final)


def test_a_missing_or_damaged_report_is_named(tmp_path):
    with pytest.raises(UserError, match=r"report\.json: no such file"):
        read_report(tmp_path)
    (tmp_path / "report.json").write_text("{")
    with pytest.raises(UserError, match=r"report\.json: cannot be read"):
        read_report(tmp_path)


def test_the_log_speaks_of_drafts_and_matches_and_names_one_picture(tuned_to):
    final = tuned_to("sneaker")
    log, picture = log_of(final), final.with_name("before-after.png")
    assert re.search(r"Drafts: .*descriptions from the \d+ px block", log) and "Matches: " in log
    assert not re.search(r"kimg|loss", log.replace(str(final.parent), ""), re.I)
    assert f"Look at {picture}" in log
    Image.open(picture).load()


def test_drafts_can_be_turned_off(quick, monkeypatch):
    monkeypatch.setattr(builtin, "DoodleMatcher", Thumbnails)
    assert "Drafts: pictures in full; descriptions in full." in log_of(quick(sketch_drafts=False))


def test_mobile_stylegan_is_tuned_but_not_refined(quick, tmp_path):
    model = tiny.write_mobile(tmp_path / "mobile.pkl")
    with pytest.raises(UserError, match=r"mobile\.pkl: holds no discriminator"):
        quick(resume=model, kimg=1, sketch_steps=None)
    assert not (tmp_path / "runs").exists()
    source, tuned = tiny.weights(model), tiny.weights(quick(resume=model))
    assert tiny.changed(source, tuned) == {name for name in source if "mapping." in name}


@pytest.mark.parametrize("kind", ["flat", "one picture", "one w", "8 px"])
def test_a_degenerate_model_gives_finite_weights_and_a_verdict(kind, quick, tmp_path):
    torch.manual_seed(0)
    size = 8 if kind == "8 px" else tiny.SIZE
    generator = Generator(8, 0, 12, size, 3, {"num_layers": 2}, {"channel_max": 16})
    zeroed = {"flat": "torgb.weight", "one picture": "affine.weight", "one w": "fc1.weight"}
    for name, weight in generator.requires_grad_(False).named_parameters():
        if kind in zeroed and name.endswith(zeroed[kind]):
            weight.zero_()
    (tmp_path / "odd.pkl").write_bytes(Snapshot.of(generator).to_bytes())
    final = quick(resume=tmp_path / "odd.pkl")
    assert all(weight.isfinite().all() for weight in tiny.weights(final).values())
    assert math.isfinite(read_report(final)["likeness"])


def test_strength_trades_variety_for_faithfulness(clothes):
    def outline_spread(strength):
        return (clothes("sneaker", sketch_strength=strength).mean(1) > -0.7).float().var(0).mean()

    assert outline_spread(1) < 0.8 * outline_spread(0)


def test_a_reference_picture_steers_colour(clothes, tmp_path):
    def brightness(grey):
        Image.new("RGB", (40, 30), (grey,) * 3).save(swatch := tmp_path / f"{grey}.jpg")
        pictures = clothes("trousers", sketch_colour=swatch)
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
