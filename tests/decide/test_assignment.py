import itertools

import numpy as np
import pytest

from kgalign.decide.assignment import Setting, assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import distinct_links
from kgalign.linker.frozen import AssignedScores

NONE = np.empty((0, 2), np.int64)


def scored(cells, size):
    pairs = np.array(sorted(cells))
    return PairSet(pairs, (size, size)), np.float32([cells[x, y] for x, y in pairs])


def test_probabilities_are_exact_where_the_candidates_form_a_tree():
    candidates, score = scored({(0, 0): 2, (0, 1): 1, (1, 1): 0.5, (2, 1): -1, (2, 2): 0}, 3)
    setting = Setting((3, 3), matched=2)
    odds = np.exp(score) * setting.prior_odds(2)
    matchings = np.array(
        [
            chosen
            for chosen in itertools.product([False, True], repeat=len(score))
            if all(candidates.totals(side, np.array(chosen)).max() <= 1 for side in (0, 1))
        ]
    )
    weights = np.where(matchings, odds, 1).prod(axis=1)
    expected = weights @ matchings / weights.sum()
    np.testing.assert_allclose(assign(candidates, score, setting).probability, expected, rtol=1e-4)


@pytest.mark.parametrize("sinkhorn", [False, True])
def test_an_entity_gives_way_to_a_rival_with_no_other_choice(sinkhorn):
    candidates, score = scored({(0, 0): 6, (0, 1): 5, (1, 0): 5, (2, 2): -12}, 3)
    probability = assign(candidates, score, Setting((3, 3), sinkhorn=sinkhorn)).probability
    assert candidates.pairs[probability > 0.5].tolist() == [[0, 1], [1, 0]]
    assert max(candidates.totals(side, probability).max() for side in (0, 1)) < 1.01


def test_the_number_of_links_is_estimated():
    candidates, score = scored({(i, i): 8 if i < 30 else -8 for i in range(100)}, 100)
    assert assign(candidates, score, Setting((100, 100))).matched == pytest.approx(30, abs=0.5)


def test_ties_are_never_links_and_rank_last_and_a_missing_partner_is_a_miss():
    candidates, score = scored({(0, 0): 3, (0, 1): 3, (2, 2): 1}, 4)
    assert candidates.mutual_best(score).tolist() == [2]
    frozen = AssignedScores(candidates, score, score, Setting((4, 4)))
    frozen = AssignedScores.from_arrays(frozen.to_arrays(), {}, "cpu")
    pairs, everyone = np.array([[0, 0], [2, 2], [3, 3]]), np.arange(4)
    forward, backward = frozen.ranks(pairs, everyone, everyone)
    assert (forward.tolist(), backward.tolist()) == ([2, 1, np.inf], [1, 1, np.inf])
    assert frozen.ranks(pairs, *pairs.T)[0][0] == 1  # the rival is outside the pool
    np.testing.assert_array_equal(frozen.score(pairs), [3, 1, np.nan])


def test_a_union_is_sorted_and_distinct_and_leaves_out_what_it_should():
    parts = [np.array([[1, 0], [0, 1], [1, 1]]), np.array([[1, 1], [0, 1]])]
    assert distinct_links(*parts, without=np.array([[1, 1]])).tolist() == [[0, 1], [1, 0]]
    assert distinct_links(NONE, without=NONE).shape == (0, 2)
