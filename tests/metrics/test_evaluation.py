import csv
import json
import shutil
import socket
import weakref

import pytest
import torch
from PIL import Image

from sketch_plugin.metrics.evaluation import Evaluation
from sketch_plugin.metrics.features import FeatureNetwork
from sketch_plugin.metrics.path_length import path_lengths, trimmed_mean
from sketch_plugin.metrics.reals import Reals
from sketch_plugin.metrics.streams import Sampler
from sketch_plugin.metrics.targets import SketchFiles
from sketch_plugin.models import load_generator
from sketch_plugin.pictures import tile
from tests import tiny
from tests.host.processes import python
from tests.metrics.stand_ins import noiseless_networks

CPU = torch.device("cpu")


class Pixels(FeatureNetwork):
    name = "pixels"

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain, self.seen = gain, 0

    def forward(self, pictures):
        self.seen += len(pictures)
        return self.gain * torch.nn.functional.adaptive_avg_pool2d(pictures, 2).flatten(1)

    def perceptual(self, pictures):
        return pictures.flatten(1)


def rows_of(outdir):
    return list(csv.DictReader((outdir / "metrics.csv").read_text().splitlines()))


def test_a_model_is_near_its_own_samples_and_far_from_other_photos(tiny_model, shapes, tmp_path):
    (own := tmp_path / "own").mkdir()
    samples = torch.cat(list(Sampler(load_generator(tiny_model), seed=7).pictures(range(300))))
    for index, picture in enumerate(samples):
        Image.fromarray(tile([picture[None]])).save(own / f"{index}.png")
    evaluation = Evaluation(["fid", "kid", "pr", "coverage"], Pixels(), samples=300)
    near, far = (evaluation.measure(tiny_model, data) for data in (own, shapes))
    assert near["fid"] < far["fid"] / 20
    assert abs(near["kid"]) < far["kid"] / 20
    assert min(near["precision"], near["recall"], near["coverage"]) > 0.8 > 0.2 > far["precision"]


def test_every_metric_reads_the_same_one_pass(tiny_model, shapes):
    network = Pixels()
    Evaluation(["fid", "kid", "pr"], network, samples=40).measure(tiny_model, shapes)
    assert network.seen == 40 + 16 + 1  # The one vouches for the cache.


def test_samples_are_not_kept(tiny_model):
    batches, alive = [], []

    def reader(pictures):
        batches.append(weakref.ref(pictures))
        alive.append(sum(batch() is not None for batch in batches))
        return pictures.mean([2, 3])

    means = Sampler(load_generator(tiny_model)).read(1100, {"means": reader})["means"]
    assert len(means.unique(dim=0)) == 1100
    assert len(batches) > 4
    assert max(alive) == 1


def test_figures_follow_from_the_seed_and_disturb_no_other_draw(tiny_model, shapes):
    def figures(seed):
        evaluation = Evaluation(["fid", "ppl"], Pixels(), samples=16, pairs=16, seed=seed)
        return [figure.value for figure in evaluation.measure(tiny_model, shapes).figures]

    state, first = torch.get_rng_state(), figures(0)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(5)
    assert figures(0) == first
    assert not set(figures(1)) & set(first)


def test_cached_features_are_dropped_when_a_photo_or_the_network_changes(shapes):
    def computed(gain=1.0):
        network = Pixels(gain)
        Reals(shapes, (3, 16, 16), CPU).features(network)
        return network.seen > 1

    assert [computed(), computed(), computed(gain=2.0)] == [True, False, True]
    shutil.copyfile(shapes / "03.png", shapes / "09.png")
    assert [computed(), computed()] == [True, False]
    (shapes / "05.png").unlink()
    assert computed()


def test_path_length_is_the_squared_derivative_along_the_path(device):
    generator = noiseless_networks()[0].to(device)
    sampler = Sampler(generator)
    first, second = sampler.pairs(range(16)).unbind(1)
    _, slope = torch.autograd.functional.jvp(generator.synthesis, first, second - first)
    ratios = path_lengths(sampler, Pixels(), 16) / slope.square().sum([1, 2, 3]).cpu()
    assert ratios.median().item() == pytest.approx(1, abs=0.02)


def test_both_ends_of_a_step_share_their_noise_and_the_model_keeps_its_own(tiny_model):
    generator = load_generator(tiny_model)
    # At a truncation of 0 every w is the same, so only noise could make a difference.
    assert path_lengths(Sampler(generator, truncation=0), Pixels(), 8).max() < 1
    assert not tiny.changed(generator.state_dict(), load_generator(tiny_model).state_dict())


def test_path_length_leaves_out_the_extremes():
    assert trimmed_mean(torch.tensor([-1e9, *[2.0] * 199, 1e9])) == 2


def test_one_class_can_be_scored(sketch_folder, tmp_path):
    model, sketches = tiny.write_model(tmp_path / "m.pkl", c_dim=3), SketchFiles(sketch_folder)
    results = [Evaluation(samples=16, label=n).measure(model, None, sketches) for n in (0, 2, None)]
    assert len({result["sketch_match"] for result in results}) == 3


def test_training_the_run_and_the_files_give_one_sketch_score(shifted, sketch_folder):
    lines = shifted.with_name("metric-sketch.jsonl").read_text().splitlines()
    logged = json.loads(lines[-1])["results"]
    for sketches in (None, SketchFiles(sketch_folder)):
        result = Evaluation(samples=64).measure(shifted, None, sketches)
        assert {figure.name: figure.value for figure in result.figures} == pytest.approx(logged)


def test_the_command_names_each_figures_network(sketchgan, shifted, shapes, tmp_path):
    models = ["--network", shifted.with_name("source.pkl"), "--network", shifted]
    out = tmp_path / "out"
    result = sketchgan("metrics", *models, "--data", shapes, "--samples", 16, "--outdir", out)
    titles = [
        "fid (inception)",
        "kid (inception)",
        "recall (nvidia-vgg16)",
        "sketch_match (contour)",
    ]
    source, tuned = rows_of(out)
    for title in titles:
        assert result.stdout.count(title) == 2
        assert f"{float(tuned[title]):.5g}" in result.stdout
    assert source["fid (inception)"] != tuned["fid (inception)"]
    assert (tuned["photos"], tuned["samples"]) == ("16", "16")
    assert Image.open(out / "metrics.png").height > 4 * 96


@pytest.mark.skipif(
    torch.cuda.is_available(), reason="one process would draw other noise, on the GPU"
)
def test_two_processes_share_the_samples_and_agree_with_one(sketchgan, shifted, shapes, tmp_path):
    arguments = ["metrics", "--network", shifted, "--data", shapes, "--metrics", "fid,ppl,sketch"]
    arguments += ["--features", "nvidia-vgg16", "--samples", 530, "--pairs", 260, "--outdir"]
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1"
    torchrun += " --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 -m sketch_plugin"
    loopback = next(name for _, name in socket.if_nameindex() if name.lower().startswith("lo"))
    output = python(*torchrun.split(), *arguments, tmp_path / "two", GLOO_SOCKET_IFNAME=loopback)
    assert output.count("sketch_match") == 1
    sketchgan(*arguments, tmp_path / "one")
    (one,), (two,) = rows_of(tmp_path / "one"), rows_of(tmp_path / "two")
    titles = [title for title in one if "(" in title]
    assert len(titles) == 4
    for title in titles:
        assert float(two[title]) == pytest.approx(
            float(one[title]), rel=1e-2 if "ppl" in title else 1e-4
        )


def test_the_papers_table_comes_from_its_authors_layout(sketchgan, shifted, shapes, tmp_path):
    shutil.copytree(shapes, tmp_path / "eval" / "standing_cat" / "image")
    for name, model in {"source": shifted.with_name("source.pkl"), "tuned": shifted}.items():
        shutil.copyfile(model, tmp_path / f"{name}.pkl")
    listing = tmp_path / "eval_list"
    listing.write_bytes(b"\xef\xbb\xbfsource standing_cat\r\n\r\ntuned\tstanding_cat \r\n")
    arguments = ["metrics", "--models-list", listing, "--data", tmp_path / "eval"]
    arguments += ["--samples", 8, "--pairs", 8, "--outdir", tmp_path / "table"]
    assert sketchgan(*arguments).exit_code == 0
    rows = rows_of(tmp_path / "table")
    assert [row["model"] for row in rows] == ["source", "tuned"]
    assert [title.split()[0] for title in rows[0]][1:5] == ["fid", "ppl", "precision", "recall"]

    for text, cause in {
        "source standing_cat\nlost standing_cat": "line 2: there is no",
        "source horses": "horses",
        "source": "line 1: expected",
        "\n": "lists no models",
    }.items():
        listing.write_text(text)
        result = sketchgan(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give --sketch-data or --data"),
        ("--metrics fid", "sketchgan retrieve"),
        ("--metrics fid50k_full", "choose from fid"),
        ("--metrics sketch --data shapes", "give --sketch-data"),
        ("--metrics ppl --features alexnet", "choose from inception"),
        ("--metrics ppl --class 1", "has no classes"),
        ("--metrics ppl --trunc nan", "finite"),
        ("--metrics ppl --network lost.pkl", "lost.pkl: no such file"),
        ("--data shapes --samples 1", "--samples"),
        ("--data shapes --samples 99999999999", "1,000,000"),
        ("--data lost", "lost: no such folder"),
        ("--data few", "too few"),
        ("--data shapes --outdir shapes/out", "would be read as its own"),
        ("--data shapes --sketch-extractor teed", "need --sketch-data"),
    ],
)
def test_bad_input_is_one_line(arguments, cause, sketchgan, tiny_model, shapes, monkeypatch):
    monkeypatch.chdir(shapes.parent)
    tiny.write_photos(shapes.parent / "few")
    result = sketchgan("metrics", "--network", tiny_model, *arguments.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
