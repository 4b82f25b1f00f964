"""Several processes on one run, through gloo."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from sketch_plugin import UserError, hookimpl, ranks
from sketch_plugin.training.paper import paper_method
from tests import tiny
from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles import Snapshot

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs, or none")


class Watched:
    """The paper's method, which leaves each rank's state after each step, or kills rank 1."""

    def __init__(self, folder, fatal_step=None):
        self.folder, self.fatal_step = folder, fatal_step

    @hookimpl
    def sketchgan_methods(self):
        def build(run):
            method = paper_method(run)
            step = method.step

            def watched(index):
                if (index, ranks.rank()) == (self.fatal_step, 1):
                    os._exit(9)
                step(index)
                torch.save(method.state_dict(), self.folder / f"rank{ranks.rank()}.pt")

            method.step = watched
            return method

        return {"paper": build}


def test_ranks_stay_identical_and_one_run_is_written(tune, tmp_path):
    final = tune(
        gpus=2, aug="ada", sketch_steps=5, sketch_path_length=1, plugins=[Watched(tmp_path)]
    )
    first, second = (torch.load(tmp_path / f"rank{number}.pt") for number in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert [final.parent] == list(final.parents[1].iterdir())
    assert sum(line["Loss/scores/real"]["num"] for line in tiny.statistics(final.parent)) == 5 * 4


def test_two_ranks_agree_with_one_process(tune, tmp_path):
    """Noise, augmentation and minibatch statistics are each rank's own, so this model has none."""
    generator = Generator(8, 0, 12, tiny.SIZE, 3, None, {"channel_max": 16, "use_noise": False})
    critic = Discriminator(
        0, tiny.SIZE, 3, "resnet", 128, 16, epilogue_kwargs={"mbstd_num_channels": 0}
    )
    model = tmp_path / "plain.pkl"
    model.write_bytes(Snapshot.of(generator, critic).to_bytes())
    one, two = (tune(resume=model, gpus=gpus, fp32=True, aug="noaug") for gpus in (1, 2))
    for key in ("G_ema", "D"):
        assert tiny.changed(tiny.weights(model, key), tiny.weights(two, key))
        torch.testing.assert_close(
            tiny.weights(one, key), tiny.weights(two, key), atol=2e-4, rtol=0
        )


def test_a_dead_rank_ends_the_run_with_an_error(tune, tmp_path):
    with pytest.raises(UserError, match=r"rank 1 died|another rank has stopped"):
        tune(gpus=2, plugins=[Watched(tmp_path, fatal_step=1)])


def test_torchrun_shares_the_bank(tune, tiny_model, sketch_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path / "own"))
    one = tune(sketch_method="fast", sketch_bank=768, fp32=True)
    # Points compare only under one study, whose last bits vary with the number of threads.
    (study,) = tmp_path.glob("own/banks/*/study.npz")
    shutil.copytree(study.parent, tmp_path / "cache" / "banks" / study.parent.name)
    flags = [
        f"--resume={tiny_model}",
        f"--sketch-data={sketch_folder}",
        f"--outdir={tmp_path / 'two'}",
    ]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [
        *torchrun,
        "-m",
        "sketch_plugin",
        "train",
        *flags,
        "--sketch-bank=768",
        "--sketch-steps=3",
    ]
    environment = {**os.environ, "SKETCHGAN_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([*command, "--fp32=1"], env=environment, check=True, timeout=600)
    (two,) = (tmp_path / "two").glob("*/network-final.pkl")
    assert "in each of 2 processes" in (two.parent / "log.txt").read_text()
    shared, own = (sorted(tmp_path.glob(f"{name}/banks/*/0*.npz")) for name in ("cache", "own"))
    assert len(shared) == 3
    assert tiny.changed(tiny.weights(tiny_model), tiny.weights(two)) == tiny.changed(
        tiny.weights(tiny_model), tiny.weights(one)
    )
    for path in shared:
        (twin,) = (other for other in own if other.parts[-2:] == path.parts[-2:])
        np.testing.assert_allclose(np.load(path)["points"], np.load(twin)["points"], atol=1e-3)
