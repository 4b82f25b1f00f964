import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.metrics import (
    chamfer_distances,
    chamfer_shift,
    coverage,
    frechet_distance,
    look_kept,
    precision_recall,
)


@given(st.integers(0, 999), st.integers(2, 12))
def test_frechet_distance_is_the_textbook_formula(seed, width):
    rng = np.random.default_rng(seed)
    a, b = (
        rng.normal(size=(60, width)) @ rng.normal(size=(width, width)) + shift for shift in (0, 1)
    )
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    wanted = np.square(a.mean(0) - b.mean(0)).sum()
    wanted += np.trace(cov_a + cov_b - 2 * scipy.linalg.sqrtm(cov_a @ cov_b).real)
    assert frechet_distance(torch.tensor(a), torch.tensor(b)) == pytest.approx(wanted, rel=1e-5)


def test_collapse_costs_recall_and_stray_samples_cost_precision():
    torch.manual_seed(0)
    real, same = torch.randn(2, 600, 3)
    assert min(precision_recall(real, same)) > 0.9
    precision, recall = precision_recall(real, same * 0.1)
    assert precision > 0.9 > 0.1 > recall
    precision, recall = precision_recall(real, torch.cat([same, same + 50]))
    assert recall > 0.9 > 0.5 >= precision


def test_stray_samples_hide_a_collapse_from_recall_but_not_from_coverage():
    torch.manual_seed(0)
    real, same = torch.randn(2, 600, 3)
    collapsed = torch.cat([same * 0.1, 5 * torch.eye(3), -5 * torch.eye(3)])
    assert precision_recall(real, collapsed)[1] > 0.9
    assert coverage(real, collapsed) < 0.1 < 0.9 < coverage(real, same)


def lines(*columns):
    sketches = torch.ones(len(columns), 1, 16, 16)
    for sketch, column in zip(sketches, columns, strict=True):
        sketch[..., column] = -1
    return sketches


def test_chamfer_distance_counts_both_ways():
    assert chamfer_distances(lines(2, 7), lines(2, [2, 10])).tolist() == [[0, 4], [10, 7]]
    assert chamfer_distances(torch.ones(1, 1, 16, 16), lines(2)).item() == 16


def test_the_chamfer_shift_leads_to_the_nearest_samples():
    ws = torch.arange(16.0)[:, None]
    assert chamfer_shift(ws, lines(*range(16)), lines(12)).item() == 12 - 7.5


def test_look_is_kept_by_moving_a_picture_and_lost_by_shuffling():
    torch.manual_seed(0)
    pictures = (
        torch.rand(200, 3, 1, 1) - 0.5 + torch.rand(200, 1, 1, 1) * torch.randn(200, 1, 16, 16) / 4
    )
    assert min(look_kept(pictures, pictures.roll(5, 3)).values()) > 0.95
    assert max(look_kept(pictures, pictures.flip(0)).values()) < 0.25
