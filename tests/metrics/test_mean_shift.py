import pytest

import sketch_plugin
from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.metrics.evaluation import Evaluation
from tests import tiny


@pytest.mark.parametrize("method", ["chamfer-shift", "retrieval-shift"])
def test_a_shift_moves_samples_toward_the_sketches_by_style_biases_alone(method, tmp_path):
    final = sketch_plugin.train(
        outdir=tmp_path,
        resume=BUNDLED_MODEL,
        sketch_data=BUNDLED_MODEL.with_name("sketches") / "boots",
        sketch_method=method,
        sketch_bank=256,
    )
    before, after = map(Evaluation(samples=64).measure, [final.with_name("source.pkl"), final])
    assert after["sketch_match"] > before["sketch_match"] + 0.05
    assert after["sketch_chamfer"] < before["sketch_chamfer"] - 2
    changed = tiny.changed(tiny.weights(BUNDLED_MODEL), tiny.weights(final)) - {"mapping.w_avg"}
    assert {name.split(".", 3)[3] for name in changed} == {"affine.bias"}
