"""Whatever is drawn, the pen and the framing give numbers that can be matched by."""

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sketch_plugin.matching import framing
from sketch_plugin.matching.bank import CHUNK, Bank
from sketch_plugin.matching.builtin import DoodleMatcher
from sketch_plugin.matching.pen import penned
from sketch_plugin.matching.settings import Settings
from sketch_plugin.matching.target import Target
from sketch_plugin.models import ready_generator, safe_precision
from sketch_plugin.sampling import device_of
from sketch_plugin.sketches import Drawing
from tests import tiny


def segments(low, high):
    shapes = st.tuples(st.integers(1, 30), st.just(2), st.just(2))
    return arrays(np.float32, shapes, elements=st.floats(low, high, width=32))


ANYWHERE = segments(0, 1) | segments(-2, 3) | segments(-1e6, 1e6)


@pytest.fixture(scope="module")
def learnt(tiny_model):
    generator = ready_generator(tiny_model)
    device = device_of(generator)
    with tiny.any_drafts():
        bank = Bank(generator, DoodleMatcher(device, safe_precision(device)), CHUNK)
    return bank.matcher, bank.samples().points


@given(ANYWHERE)
def test_the_pen_stays_between_ink_and_paper(strokes):
    assert penned([strokes], Settings.most_ink).abs().max() <= 1


@given(segments(0.125, 0.875))
def test_the_pen_leaves_a_mark_whichever_way_a_drawing_is_turned(strokes):
    turned = framing.turned(strokes)
    assert (penned([strokes, turned], Settings.most_ink).amin([1, 2, 3]) < 0.5).all()
    np.testing.assert_allclose(framing.turned(turned), strokes, atol=1e-6)


@given(ANYWHERE)
@example(np.zeros((1, 2, 2), np.float32))
@example(np.full((1, 2, 2), 0.5, np.float32))
@example(np.float32([[[0, 0.5], [1, 0.5]]]))
@example(np.float32([[[50, 50], [60, 70]]]))
@example(np.random.default_rng(0).random((2000, 2, 2), np.float32))
def test_any_drawing_gives_finite_scores(learnt, strokes):
    matcher, points = learnt
    target = Target(matcher, points, [Drawing("any", strokes)])
    for values in (target.query.directions, target.scores(points), target.query.likeness(points)):
        assert values.isfinite().all()
    torch.testing.assert_close(target.masses, torch.ones(1))
