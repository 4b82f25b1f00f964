"""Our metrics beside the real host's, and its four tools on the pickles that we write."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import sketch_plugin
from sketch_plugin.downloads import fetch
from sketch_plugin.metrics import frechet_distance, kernel_distance, precision_recall
from sketch_plugin.metrics.evaluation import Evaluation
from sketch_plugin.metrics.features import VGG_URL, load_features
from sketch_plugin.metrics.path_length import path_lengths
from sketch_plugin.metrics.retrieval import retrieve
from sketch_plugin.metrics.streams import Sampler
from sketch_plugin.metrics.targets import SketchFiles
from sketch_plugin.models import load_generator
from sketch_plugin.pictures import tile
from tests import tiny
from tests.metrics.stand_ins import fill_download_cache, noiseless_networks, small_networks
from torch_utils_ext.pickles import Snapshot

from .processes import copy_checkout, python, sketchgan


@pytest.fixture(scope="module")
def work(host_checkout, tmp_path_factory):
    work = tmp_path_factory.mktemp("measuring")
    metrics = copy_checkout(host_checkout, work / "host") / "metrics"
    for name, old, new in [
        ("metric_main.py", b"=50000", b"=16"),
        ("metric_utils.py", b"num_workers=3, prefetch_factor=2", b"num_workers=0"),
    ]:
        (metrics / name).write_bytes((metrics / name).read_bytes().replace(old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DNNLIB_CACHE_DIR", str(fill_download_cache(work, *small_networks())))
        yield work


@pytest.fixture(scope="module")
def tuned(work, tiny_model, sketch_folder):
    """It embeds our own network file, and names no training set."""
    options = {"sketch_data": sketch_folder, "sketch_bank": 256, "sketch_steps": 3}
    with tiny.any_drafts():
        return sketch_plugin.train(outdir=work, resume=tiny_model, **options)


@pytest.fixture
def tool(work, tuned):
    return lambda script, *arguments, network=tuned, **options: sketchgan(
        "run", work / "host" / script, "--network", network, *arguments, cwd=work, **options
    )


def last_results(tuned, metric):
    lines = tuned.with_name(f"metric-{metric}.jsonl").read_text().splitlines()
    return json.loads(lines[-1])["results"]


def test_our_arithmetic_is_the_hosts(work, monkeypatch):
    (work / "model.pkl").write_bytes(Snapshot.of(*noiseless_networks()).to_bytes())
    generator = load_generator(work / "model.pkl")
    real, fake = torch.randn(2, 500, 16) @ torch.randn(16, 16) + torch.rand(2, 1, 16) * 4
    z = torch.randn(64, generator.z_dim)
    torch.save([real, fake, z, str(fetch(VGG_URL))], work / "inputs.pt")
    python(Path(__file__).with_name("arithmetic.py"), work, cwd=work / "host")
    theirs = json.loads((work / "results.json").read_text())

    # The host divides covariances by N; clean-fid and we divide by N - 1.
    narrowed = [x.mean(0) + (x - x.mean(0)) * (499 / 500) ** 0.5 for x in (real, fake)]
    assert frechet_distance(*narrowed) == pytest.approx(theirs["fid"], rel=1e-5)
    assert kernel_distance(real, fake) == pytest.approx(theirs["kid"], rel=1e-4)
    assert precision_recall(real, fake) == pytest.approx(theirs["pr"])
    assert 0 < min(theirs["pr"]) < 1
    pairs = torch.stack(generator.mapping(z, None).chunk(2), 1)
    monkeypatch.setattr(Sampler, "pairs", lambda *_: pairs)
    lengths = path_lengths(Sampler(generator), load_features("nvidia-vgg16"), 32)
    # A step of 1e-4 leaves float32 about three digits.
    assert lengths.tolist() == pytest.approx(theirs["lengths"], rel=0.03)


def test_generate_and_style_mixing_draw_our_pixels(tool, tuned, work):
    tool("generate.py", "--seeds=3", "--outdir=drawn")
    tool("style_mixing.py", "--rows=3", "--cols=4", "--styles=0-2", "--outdir=drawn")
    z = torch.from_numpy(np.random.RandomState(3).randn(1, 8))
    ours = tile([load_generator(tuned)(z, None, noise_mode="const")]).astype(int)
    for name in ("seed0003.png", "3-3.png"):
        assert np.abs(np.asarray(Image.open(work / "drawn" / name)) - ours).max() <= 1


def test_the_projector_runs(tool, work, photo_folder):
    tool("projector.py", "--target", photo_folder / "0.png", "--num-steps=3", "--outdir=found")
    assert np.isfinite(np.load(work / "found" / "projected_w.npz")["w"]).all()


@pytest.fixture(scope="module")
def ours(tuned):
    return {figure.name: figure.value for figure in Evaluation().measure(tuned).figures}


@pytest.mark.parametrize("gpus", [1, 2])
def test_calc_metrics_takes_the_sketch_score_without_photos(tool, tuned, ours, gpus):
    tool("calc_metrics.py", "--metrics=sketch", f"--gpus={gpus}")
    assert last_results(tuned, "sketch") == pytest.approx(ours, rel=1e-4)


def test_the_sketch_score_of_a_pickle_away_from_its_run_is_refused(tool, tuned, work):
    moved = shutil.copy(tuned, work)
    output = tool("calc_metrics.py", "--metrics=sketch", network=moved, status=1)
    assert "directory of its run" in output
    assert "Traceback" not in output


def test_calc_metrics_reads_a_retrieved_set_anew_once_it_is_pruned(
    tool, tuned, work, photo_folder, sketch_folder
):
    retrieve(photo_folder, SketchFiles(sketch_folder), work / "set", count=6, model=tuned)
    metrics = ["kid50k_full", "pr50k3_full", "ppl2_wend"]
    arguments = ["calc_metrics.py", "--data=set", f"--metrics={','.join(metrics)}"]
    assert "dataset features" in tool(*arguments)
    for metric in metrics:
        assert all(map(math.isfinite, last_results(tuned, metric).values()))
    assert "dataset features" not in tool(*arguments)
    (work / "set" / "000005.png").unlink()
    assert "dataset features    items 5" in tool(*arguments)
