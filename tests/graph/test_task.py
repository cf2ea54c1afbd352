from dataclasses import replace

import numpy as np
import pytest

from kgalign.errors import InputError
from kgalign.graph import Images, distinct_links, synthetic_pair
from kgalign.io import load


@pytest.fixture(scope="module")
def task():
    return synthetic_pair(100)


def test_a_split_divides_all_the_links_and_follows_its_seed(task):
    links = distinct_links(task.seed_links, task.test_links)
    split = task.split(0.25, seed=1)
    assert (len(split.seed_links), len(split.test_links)) == (25, 75)
    assert np.array_equal(distinct_links(split.seed_links, split.test_links), links)
    assert np.array_equal(task.split(0.9).split(0.25, seed=1).seed_links, split.seed_links)
    assert not np.array_equal(task.split(0.25, seed=2).seed_links, split.seed_links)
    assert len(task.split(0).seed_links) == len(task.split(1).test_links) == 0


def test_a_split_honours_a_review(task):
    task = replace(task, accepted_links=task.seed_links[:3], rejected_links=task.test_links[:2])
    assert np.array_equal(task.split(0).seed_links, task.accepted_links)
    assert len(task.split(1).seed_links) == 98


def test_a_blind_task_has_no_test_links(task):
    assert task.blind().test_links.shape == (0, 2)
    assert task.blind().seed_links is task.seed_links


@pytest.mark.parametrize("ratio", [-0.1, 30, float("nan")])
def test_a_seed_ratio_is_a_share(task, ratio):
    with pytest.raises(InputError, match="between 0 and 1"):
        task.split(ratio)


@pytest.mark.parametrize(
    ("links", "message"),
    [
        (np.array([[0, 0], [1, 100]]), r"seed_links\[1, 1\] is 100, out of range"),
        (np.array([[-1, 0]]), "is -1, out of range"),
        (np.zeros((1, 2)), "int64, not float64"),
        (np.zeros(2, np.int64), r"shape \[n, 2\]"),
        ([[0, 0]], "not list"),
    ],
)
def test_bad_links_are_refused(task, links, message):
    with pytest.raises(InputError, match=message):
        replace(task, seed_links=links)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"triples": np.array([[0, 99, 0]])}, r"triples\[0, 1\] is 99"),
        ({"names": ["one"]}, "1 names for 100 entities"),
        ({"images": Images(np.array([0]), np.zeros((1, 4)))}, "must be float32"),
        ({"images": Images(np.array([100]), np.zeros((1, 4), np.float32))}, "out of range"),
    ],
)
def test_bad_graphs_are_refused(task, change, message):
    with pytest.raises(InputError, match=message):
        replace(task.left, **change)


def test_a_usable_signal_is_wanted_present_and_not_left_out():
    task = load([("a", "knows", "b")], [("x", "kennt", "y")])
    wanted = ["relations", "values", "structure"]
    assert task.usable_signals(wanted) == ("relations", "structure")
    assert task.usable_signals(wanted, without=["relations"]) == ("structure",)
