import json

import pytest

from sketch_plugin.hooks.host.install import install

from .processes import python, sketchgan

CHECKS = """
import sys, types, warnings
import numpy as np, scipy.linalg, torch, torch.utils.cpp_extension

def libraries():
    return [np.percentile, scipy.linalg.sqrtm, torch.device, torch.cuda.Event, torch.float16,
            torch.Tensor.pin_memory, torch.utils.data.Sampler.__init__,
            torch.utils.cpp_extension.load]

torch.utils.cpp_extension.load = lambda name, **_: types.ModuleType(name)
before = libraries()
from sketch_plugin.hooks.host.cures import apply_cures
if sys.argv[1] == "before imports":
    apply_cures()
from metrics import frechet_inception_distance, perceptual_path_length, precision_recall
from torch_utils import custom_ops
from torch_utils.ops import upfirdn2d
from training import networks, training_loop
apply_cures()
cured = upfirdn2d._init
apply_cures()
assert upfirdn2d._init is cured
assert libraries() == before

warnings.simplefilter("error")
assert np.allclose(frechet_inception_distance.matrix_root(np.diag([4.0, 9.0])), np.diag([2, 3]))
assert perceptual_path_length.lower_median([1, 2, 3, 4]) == 2
assert precision_recall.distances(torch.tensor([[0, 0], [3, 4]]))[0, 1] == 5
assert custom_ops.get_plugin("built").__name__ == "built"
assert not upfirdn2d._init() and not upfirdn2d._init() and len(upfirdn2d.failed_builds) == 1
block, images = networks.Block(), torch.zeros(4, 4)
assert block(images).dtype == block(images, False).dtype == torch.float32 and block.use_fp16
torch.use_deterministic_algorithms(True)  # Fills uninitialised memory with NaN.
assert training_loop.torch.empty([4]).isfinite().all()
print("cured")
"""


@pytest.mark.parametrize("order", ["before imports", "after imports"])
def test_cures_reach_the_host_and_not_the_libraries(imitation_checkout, order):
    assert python("-c", CHECKS, order, cwd=imitation_checkout).endswith("cured\n")


def test_the_imitation_fails_without_the_cures(imitation_checkout):
    output = python("train.py", "--outdir=runs", "--data=.", cwd=imitation_checkout, status=1)
    assert "TypeError" in output


@pytest.mark.parametrize(
    ("installed", "option", "ranks"),
    [(True, "--gpus=2", 2), (False, "--gpus=2", 2), (False, "--workers=1", 1)],
)
def test_training_is_cured_in_every_process(imitation_checkout, tmp_path, installed, option, ranks):
    arguments = [imitation_checkout / "train.py", "--outdir=runs", "--data=.", option]
    if installed:
        install(imitation_checkout)
        output = python(*arguments, cwd=tmp_path)
    else:
        output = sketchgan("run", *arguments, cwd=tmp_path)
    assert "Warning" not in output
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/rank*.json")]
    assert len(reports) == ranks
    for report in reports:
        assert report["dtype"] == "torch.float32"
        assert report["step_ms"] > 0
        assert report["gain"] == reports[0]["gain"] != 1
        assert report["noise"] == reports[0]["noise"]
