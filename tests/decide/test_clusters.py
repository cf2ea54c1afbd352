from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.decide.cardinality import Cardinality, share_out
from kgalign.decide.clusters import agglomerate, components, memberships
from kgalign.evaluation.clusters import evaluate_clusters
from kgalign.graph import both_ways, no_links


def clusters(cells, source, known=(), rejected=()):
    source = np.array(source)
    known, rejected = (both_ways(np.array(own, int).reshape(-1, 2)) for own in (known, rejected))
    sizes = np.bincount(source)
    pool = Cardinality((source, source), sizes, np.ones(len(sizes), bool), known, True)
    cells = cells | {pair[::-1]: chance for pair, chance in cells.items()}
    pairs = np.array(list(cells), int).reshape(-1, 2)
    merges = agglomerate(pairs, np.array(list(cells.values())), pool, rejected, 0.5)
    return components(np.concatenate([pairs[merges.positions], known]), len(source)), merges


def test_one_wrong_link_does_not_join_two_large_clusters():
    cells = dict.fromkeys([*combinations(range(5), 2), *combinations(range(5, 10), 2)], 0.95)
    assert clusters(cells | {(4, 5): 0.94}, [0] * 10)[0].tolist() == [0] * 5 + [5] * 5


def test_nor_does_it_when_it_is_the_likeliest_of_all():
    cells = dict.fromkeys([*combinations(range(5), 2), *combinations(range(5, 10), 2)], 0.95)
    found = clusters(cells | {(4, 5): 0.999}, [0] * 10)[0]
    assert len({*found[:4]}) == len({*found[6:]}) == 1 and found[0] != found[9]


def test_a_source_with_no_duplicates_has_one_entity_in_a_cluster():
    found, _ = clusters({(0, 2): 0.99, (2, 3): 0.98, (1, 3): 0.9}, [0, 0, 1, 2])
    assert found[0] == found[2] != found[1]


def test_a_hub_takes_in_its_spokes_at_once():
    found, merges = clusters({(0, n): 0.99 for n in range(1, 20_000)}, [0] * 20_000)
    assert not found.any() and merges.joined.sum() == 20_000 * 19_999 // 2


def test_a_members_confidence_is_the_weakest_link_on_its_way():
    links, confidence = np.array([[0, 1], [1, 2], [2, 3], [3, 4]]), np.array([0.99, 0.9, 0.6, 0.8])
    cluster, own = memberships(links, confidence, 6)
    assert cluster.tolist() == [0, 0, 0, 0, 0, 5]
    np.testing.assert_allclose(own, [0.99, 0.99, 0.9, 0.6, 0.6, np.nan])


pair = st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda ends: ends[0] < ends[1])
labels = st.lists(st.integers(0, 4), min_size=12, max_size=12).map(np.array)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.dictionaries(pair, st.floats(0, 1), max_size=40), labels, st.sets(pair, max_size=4))
def test_merges_are_a_forest_that_keeps_rejected_pairs_apart(cells, source, rejected):
    found, merges = clusters(cells, source, rejected=list(rejected))
    sizes = np.bincount(found)
    assert len(merges.positions) == 12 - np.count_nonzero(sizes)
    assert merges.joined.sum() == sizes @ (sizes - 1) // 2
    assert all(found[a] != found[b] for a, b in rejected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(labels, labels, labels, st.booleans())
def test_pairs_are_counted_as_if_they_were_listed(found, reference, source, complete):
    def together(cluster):
        return {(a, b) for a, b in combinations(range(12), 2) if cluster[a] == cluster[b]}

    true, own = together(reference), together(found)
    knows = {(a, source[b]) for ends in true for a, b in (ends, ends[::-1])}
    judged = {(a, b) for a, b in own if complete or {(a, source[b]), (b, source[a])} & knows}
    scores = evaluate_clusters(found, reference, np.arange(12), source, complete=complete)["links"]
    assert scores["unjudged"] == len(own - judged)
    assert scores["f1"] == pytest.approx(2 * len(own & true) / (len(judged) + len(true)))


@pytest.mark.parametrize("duplicated", list(product([False, True], repeat=2)))
def test_only_a_source_with_duplicates_gives_an_entity_several_partners(duplicated):
    pairs = np.array([(a, b) for a, b in product(range(40), repeat=2) if a // 2 == b // 2])
    sources = np.zeros(40, int), np.ones(40, int)
    cardinality = Cardinality(sources, np.array([40, 40]), np.array(duplicated), no_links(), False)
    score = np.where(pairs.any(axis=1) & (pairs[:, 0] % 2 == pairs[:, 1] % 2), 12.0, 11.0)
    log_odds, expected = share_out(pairs, score, cardinality)
    assert expected == pytest.approx(80 if all(duplicated) else 40, rel=0.05)
    for side in (0, 1):
        most = np.bincount(pairs[:, side], 1 / (1 + np.exp(-log_odds))).max()
        assert duplicated[1 - side] or most < 1.05
