"""The metrics, on examples small enough to work out on paper."""

import numpy as np
import pytest
import torch

from kgalign.evaluation import evaluate, judge, precision_recall_curve, rank_metrics
from kgalign.linker.nearest import NearestScores
from kgalign.models import Embeddings


def cosine_scores(left_angles, right_angles):
    left, right = (
        torch.view_as_real(torch.exp(1j * torch.tensor(angles).deg2rad()))
        for angles in (left_angles, right_angles)
    )
    arrays = {"neighbours": np.array([0]), "left_hubness": None, "right_hubness": None}
    return NearestScores.from_arrays(arrays, Embeddings(left, right).to_arrays(), "cpu")


def test_rank_metrics_count_a_miss_as_nothing():
    metrics = rank_metrics(np.array([1, 5, 10, np.inf]))
    assert metrics == pytest.approx({"hits@1": 0.25, "hits@5": 0.5, "hits@10": 0.75, "mrr": 0.325})


def test_only_links_that_touch_the_reference_are_judged():
    reference = np.array([[0, 0], [1, 1], [2, 2]])
    judged, correct = judge(np.array([[0, 0], [1, 7], [8, 2], [9, 9]]), reference)
    assert judged.tolist() == [True, True, True, False]
    assert correct.tolist() == [True, False, False]


def test_a_distractor_counts_among_all_entities_but_not_in_the_test_pool():
    scores = cosine_scores([0.0, 90.0, 200.0], [10.0, 90.0, 1.0])
    everyone = np.arange(3)
    links = np.array([[0, 2], [1, 1]])
    metrics = evaluate(scores, links, np.array([[0, 0], [1, 1]]), (everyone, everyone))

    assert metrics["test_pool"]["left_to_right"]["hits@1"] == 1
    assert metrics["all_entities"]["left_to_right"] == {
        "hits@1": 0.5,
        "hits@5": 1,
        "hits@10": 1,
        "mrr": 0.75,
    }
    assert metrics["all_entities"]["right_to_left"]["hits@1"] == 1
    assert metrics["links"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "unjudged": 0}


def test_a_partner_that_a_seed_link_took_is_a_miss_among_all_entities():
    scores = cosine_scores([0.0, 90.0], [0.0, 90.0])
    reference = np.array([[0, 0], [1, 1]])
    metrics = evaluate(scores, reference[:0], reference, (np.arange(2), np.array([1])))
    assert metrics["all_entities"]["left_to_right"]["hits@10"] == 0.5
    assert metrics["links"] == {"precision": 0, "recall": 0, "f1": 0, "unjudged": 0}


def test_a_complete_reference_makes_the_unjudged_links_wrong():
    angles, everyone = [0.0, 90.0, 180.0], np.arange(3)
    links = np.column_stack([everyone, everyone])
    arguments = cosine_scores(angles, angles), links, links[:1], (everyone, everyone)
    partial, complete = (evaluate(*arguments, complete=each)["links"] for each in (False, True))
    assert partial == {"precision": 1, "recall": 1, "f1": 1, "unjudged": 2}
    assert complete == {"precision": 1 / 3, "recall": 1, "f1": 0.5, "unjudged": 0}


def test_tied_links_enter_the_curve_together():
    certainty, correct = np.array([0.5, 0.9, 0.5]), np.array([True, True, False])
    assert precision_recall_curve(certainty, correct, true_links=4) == [
        {"threshold": 0.9, "precision": 1, "recall": 0.25},
        {"threshold": 0.5, "precision": 2 / 3, "recall": 0.5},
    ]
    assert precision_recall_curve(certainty[:0], correct[:0], true_links=4) == []
