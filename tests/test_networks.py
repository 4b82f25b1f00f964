import ast
import inspect
import sys

import pytest
import torch

from tests import tiny
from torch_utils_ext import networks


def test_the_embedded_file_is_python_3_7_and_needs_only_torch():
    tree = ast.parse(inspect.getsource(networks), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", node.names[0].name).split(".")[0] for node in imports}
    assert modules - sys.stdlib_module_names == {"torch"}


@pytest.mark.parametrize("batch", range(1, 11))
def test_the_discriminator_takes_any_batch(batch):
    logits = tiny.networks()[1](torch.randn(batch, 3, 16, 16), None)
    assert logits.shape == (batch, 1)
    assert logits.isfinite().all()


def test_minibatch_groups_are_the_samples_equal_modulo_the_group_count():
    x = torch.randn(8, 2, 4, 4)
    spread = networks.MinibatchStd(4, 1)(x)[:, -1, 0, 0]
    for group in range(2):
        torch.testing.assert_close(
            spread[group::2], x[group::2].std(0, correction=0).mean().expand(4)
        )


def test_truncation_pulls_the_layers_before_the_cutoff_to_the_average():
    mapping, z = tiny.networks()[0].mapping, torch.randn(3, 8, dtype=torch.float64)
    mapping.w_avg.normal_()
    ws = mapping(z, None, truncation_psi=0, truncation_cutoff=2)
    assert torch.equal(ws[:, :2], mapping.w_avg.expand(3, 2, -1))
    assert torch.equal(ws[:, 2:], mapping(z, None)[:, 2:])
