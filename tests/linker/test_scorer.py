"""The network, and the scorer's fit."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.evidence.base import Feature
from kgalign.linker.network import Network
from kgalign.linker.scorer import Scorer
from kgalign.runtime.checkpoints.state import flatten, unflatten

FEATURES = [Feature("names", "equal"), Feature("names", "characters"), Feature("new", "unknown")]


def random_network(seed, features, units):
    generator = torch.Generator().manual_seed(seed)
    shapes = (), (features,), (features, units), (units,), (units,), (5, features)
    *weights, measured = (torch.randn(shape, generator=generator) for shape in shapes)
    return Network(*weights), measured


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9))
def test_attributions_add_up_to_the_score(seed, features, units):
    network, measured = random_network(seed, features, units)
    measured[0] = 0
    total = network.attributions(measured).sum(dim=1) + network(measured[:1])
    torch.testing.assert_close(total, network(measured), atol=1e-3, rtol=1e-3)


def test_a_network_can_be_moved_to_raw_features():
    network, measured = random_network(0, 4, 3)
    centre, scale = measured[0], measured[1].abs() + 0.5
    expected = network((measured - centre) / scale)
    torch.testing.assert_close(network.on_raw(centre, scale)(measured), expected)


def test_a_feature_that_the_general_scorer_does_not_know_weighs_nothing():
    measured = np.float32([[1, 1, 0], [1, 1, 0.2], [0, 5, 0]])
    score = Scorer.untrained(FEATURES).score(measured)
    assert score[0] == pytest.approx(score[1]) and score[1] > score[2]


def test_a_saved_scorer_needs_no_general_one(monkeypatch):
    scorer, measured = Scorer.untrained(FEATURES), np.float32(np.eye(3))
    monkeypatch.delattr("kgalign.linker.scorer.general_scorer")
    restored = Scorer.restored(unflatten(flatten(scorer.state())))
    np.testing.assert_array_equal(restored.score(measured), scorer.score(measured))
