from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import torch
from cleanfid import fid
from hypothesis import given
from hypothesis import strategies as st

from sketch_plugin.metrics import (
    chamfer_distances,
    chamfer_shift,
    coverage,
    distributions,
    frechet_distance,
    kernel_distance,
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


def rectified(count, shift, seed):
    """Like a network's features: never negative, and one that never varies."""
    features = np.random.default_rng([seed, shift]).normal(shift / 2, size=(count, 24)).clip(min=0)
    return torch.from_numpy(features * np.arange(24)).float()


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@given(st.integers(2, 60), st.integers(2, 60))
def test_frechet_distance_is_clean_fids_even_with_fewer_samples_than_features(count, other_count):
    real, fake = rectified(count, 0, count), rectified(other_count, 1, count)
    # Its own call fails from scipy 1.18 on.
    linalg = SimpleNamespace(sqrtm=lambda matrix, disp: (scipy.linalg.sqrtm(matrix), None))
    with patch.object(fid, "linalg", linalg):
        wanted = fid.fid_from_feats(real[:, 1:].double().numpy(), fake[:, 1:].double().numpy())
    assert frechet_distance(real, fake) == pytest.approx(wanted, rel=1e-5)


def test_kernel_distance_is_clean_fids_seeded_and_leaves_numpys_generator_alone():
    real, fake, more = rectified(50, 0, 0), rectified(50, 1, 0), rectified(70, 1, 0)
    wanted = fid.kernel_distance(real.numpy(), fake.numpy())
    assert kernel_distance(real, fake) == pytest.approx(wanted, rel=1e-4)
    np.random.seed(1)
    assert (
        kernel_distance(real, more) == kernel_distance(real, more) != kernel_distance(real, more, 1)
    )
    assert np.random.rand() == np.random.RandomState(1).rand()


@given(st.integers(7, 60), st.integers(7, 60), st.integers(1, 500))
def test_working_a_few_rows_at_a_time_changes_nothing(count, other_count, values):
    real, fake = rectified(count, 0, values), rectified(other_count, 1, values)
    across = torch.cdist(fake, real)
    radii = [torch.cdist(points, points).kthvalue(4).values for points in (real, fake)]
    wanted = (
        (across <= radii[0]).any(1).float().mean(),
        (radii[1] >= across.T).any(1).float().mean(),
    )
    whole = frechet_distance(real, fake)
    with patch.object(distributions, "_VALUES_AT_ONCE", values):
        assert precision_recall(real, fake) == pytest.approx([x.item() for x in wanted])
        assert frechet_distance(real, fake) == pytest.approx(whole)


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


@given(st.integers(0, 999), st.integers(8, 40))
def test_chamfer_distance_is_euclidean(seed, size):
    papers = np.random.default_rng(seed).random((2, size, size)) > 0.02
    papers[:, seed % size, 3] = False
    first, second = map(scipy.ndimage.distance_transform_edt, papers)
    sketches = torch.from_numpy(papers * 2.0 - 1)[:, None, None]
    wanted = first[~papers[1]].mean() + second[~papers[0]].mean()
    assert chamfer_distances(*sketches).item() == pytest.approx(wanted, abs=1e-4)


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
