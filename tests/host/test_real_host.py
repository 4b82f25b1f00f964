"""Every script of the real host, on a copy whose networks and sample counts are made tiny."""

import json
import math
import re

import numpy as np
import pytest
import torch
from PIL import Image

from sketch_plugin.hooks.host.install import install, uninstall
from tests.metrics.stand_ins import fill_download_cache

from .processes import copy_checkout, python, sketchgan

SMALLER = {
    "train.py": {r"(channel_max = |_dim=)512": r"\g<1>8"},
    "metrics/metric_main.py": {r"=50000": "=40"},
    "metrics/metric_utils.py": {r"num_workers=3": "num_workers=1"},
}


class Detector(torch.nn.Module):
    """Stands in for both Inception and VGG, with so few features that FID is quick."""

    def forward(
        self,
        images: torch.Tensor,
        return_features: bool = False,
        no_output_bias: bool = False,
        resize_images: bool = True,
        return_lpips: bool = False,
    ):
        features = torch.nn.functional.adaptive_avg_pool2d(images / 255.0, 2).flatten(1)
        return features if return_features or return_lpips else features.softmax(1)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("real-host")


@pytest.fixture(scope="module")
def host(host_checkout, work):
    checkout = copy_checkout(host_checkout, work / "checkout")
    for name, substitutions in SMALLER.items():
        source = (checkout / name).read_text(encoding="utf-8")
        for pattern, replacement in substitutions.items():
            source = re.sub(pattern, replacement, source)
        (checkout / name).write_text(source, encoding="utf-8")
    return checkout


@pytest.fixture(scope="module")
def run(host, work):
    """Runs a host script in `work`, with the stand-in detectors in the download cache."""
    cache = fill_download_cache(work / "cache", Detector(), Detector())
    return lambda script, arguments, **options: sketchgan(
        "run",
        host / script,
        *arguments.split(),
        cwd=work,
        DNNLIB_CACHE_DIR=str(cache),
        **options,
    )


@pytest.fixture(scope="module")
def dataset(run, work):
    (work / "photos").mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(24, 3, 4, 3))):
        Image.fromarray(pixels.astype(np.uint8)).resize((40, 30)).save(work / f"photos/{index}.png")
    run(
        "dataset_tool.py",
        "--source photos --dest data.zip --transform center-crop --width 16 --height 16",
    )
    return "data.zip"


@pytest.fixture(scope="module")
def trained(run, dataset, work):
    """The directory of a run with the host's defaults: ADA, R1, path length, fp16 and FID."""
    run("train.py", f"--outdir runs --data {dataset} --kimg 1 --workers 1")
    return next((work / "runs").iterdir())


@pytest.fixture(scope="module")
def network(trained, work):
    return (trained / "network-snapshot-000001.pkl").relative_to(work)


def last_record(jsonl):
    return json.loads(jsonl.read_text().splitlines()[-1])


def test_stock_training_runs_every_phase_quietly(trained):
    stats = last_record(trained / "stats.jsonl")
    for name in ("Loss/r1_penalty", "Loss/pl_penalty", "Timing/Dreg"):
        assert stats[name]["mean"] > 0
    assert math.isfinite(
        last_record(trained / "metric-fid50k_full.jsonl")["results"]["fid50k_full"]
    )
    assert not re.search("gradfix|pin_memory", (trained / "log.txt").read_text())


def test_snapshots_hold_what_the_host_alone_would_store(host, work, network):
    assert b"sketch_plugin" not in (work / network).read_bytes()
    check = """
import inspect, legacy, sys, training.networks
G = legacy.load_network_pkl(open(sys.argv[1], "rb"))["G_ema"]
assert G._orig_module_src == inspect.getsource(training.networks)
print(G.synthesis.b16.use_fp16, bool(G.mapping.w_avg.isfinite().all()))
"""
    assert python("-c", check, work / network, cwd=host).split()[-2:] == ["True", "True"]


def test_installed_train_py_resumes_in_two_processes(host, work, dataset, network):
    checkout = copy_checkout(host, work / "installed")
    install(checkout)
    arguments = f"--outdir two --data {dataset} --resume {network} --kimg 1 --workers 1 --gpus 2"
    python(checkout / "train.py", *arguments.split(), "--metrics=none", cwd=work)
    assert len(list(work.glob("two/*/network-snapshot-*.pkl"))) == 2


def test_uninstall_restores_the_hosts_train_py(host_checkout, tmp_path):
    original = (host_checkout / "train.py").read_bytes()
    (tmp_path / "train.py").write_bytes(original)
    assert install(tmp_path)
    assert uninstall(tmp_path)
    assert (tmp_path / "train.py").read_bytes() == original


def test_the_hosts_usage_errors_stay_readable(run, dataset):
    output = run("train.py", f"--outdir unused --data {dataset} --gpus 3", status=2)
    assert "power of two" in output
    assert "Traceback" not in output


def test_generate(run, network, work):
    run("generate.py", f"--network {network} --seeds 0-1 --outdir generated")
    first, second = (np.array(Image.open(path)) for path in work.glob("generated/*.png"))
    assert first.shape == (16, 16, 3)
    assert (first != second).any()


def test_style_mixing(run, network, work):
    run("style_mixing.py", f"--network {network} --rows 1,2 --cols 3 --styles 0-2 --outdir mixed")
    assert Image.open(work / "mixed/grid.png").size == (32, 48)


def test_projector_with_its_default_video(run, network, work):
    pytest.importorskip("imageio_ffmpeg")
    run("projector.py", f"--network {network} --target photos/0.png --num-steps 3 --outdir found")
    assert np.isfinite(np.load(work / "found/projected_w.npz")["w"]).all()
    assert (work / "found/proj.mp4").stat().st_size > 0


@pytest.mark.parametrize(
    ("metrics", "gpus"), [("kid50k_full,pr50k3_full,is50k,ppl2_wend", 1), ("ppl_zfull", 2)]
)
def test_calc_metrics(run, network, trained, metrics, gpus):
    run("calc_metrics.py", f"--network {network} --metrics {metrics} --gpus {gpus}")
    for metric in metrics.split(","):
        results = last_record(trained / f"metric-{metric}.jsonl")["results"]
        assert all(map(math.isfinite, results.values()))
