"""The greedy and csls matchers, against dense float64 arithmetic."""

from dataclasses import replace

import numpy as np
import planning
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.graph import synthetic_pair
from kgalign.linker.settings import CslsConfig, GreedyConfig
from kgalign.models import Embeddings

SIZE = 40
TASK = synthetic_pair(SIZE, values=False, names=False).blind()


def random_embeddings(seed, reverse=None):
    left, right = torch.randn(2, SIZE, 6, generator=torch.Generator().manual_seed(seed))
    return Embeddings(left, right, reverse)


def match(embeddings, config, task=TASK):
    matcher = "csls" if isinstance(config, CslsConfig) else "greedy"
    return planning.match(task, embeddings=embeddings, matcher=matcher, config=config)


def dense_scores(embeddings, k, left_pool, right_pool):
    left, right = (
        torch.nn.functional.normalize(side.double()).numpy()
        for side in (embeddings.left, embeddings.right)
    )
    cosine = left[left_pool] @ right[right_pool].T
    if k == 0:
        return cosine
    left_hubness = np.sort(cosine, axis=1)[:, -k:].mean(axis=1, keepdims=True)
    return 2 * cosine - left_hubness - np.sort(cosine, axis=0)[-k:].mean(axis=0)


def as_set(pairs):
    return set(map(tuple, pairs.tolist()))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000), k=st.integers(0, 50), pool=st.integers(1, SIZE), two=st.booleans()
)
def test_ranks_rerun_the_last_step_inside_the_pools(seed, k, pool, two):
    embeddings = random_embeddings(seed, random_embeddings(seed + 1) if two else None)
    scores = match(embeddings, CslsConfig(k=k) if k else GreedyConfig()).scores
    rng = np.random.default_rng(seed)
    pools = [np.sort(rng.permutation(SIZE)[:pool]) for _ in range(2)]
    rows, columns = rng.integers(pool, size=(2, 15))

    forward, backward = scores.ranks(np.stack([pools[0][rows], pools[1][columns]], axis=1), *pools)

    dense = dense_scores(embeddings, k, *pools)
    assert np.array_equal(forward, (dense[rows] >= dense[rows, columns, None]).sum(axis=1))
    dense = dense_scores(embeddings.reverse or embeddings, k, *pools)
    assert np.array_equal(backward, (dense[:, columns] >= dense[rows, columns]).sum(axis=0))


@pytest.mark.parametrize("k", [0, 3])
def test_links_are_the_mutual_best_among_unlinked_entities(k):
    embeddings = random_embeddings(1)
    matching = match(embeddings, CslsConfig(4, k) if k else GreedyConfig(4))
    left, right = TASK.unlinked
    dense = dense_scores(embeddings, k, left, right)

    def pairs_where(mask):
        return {(left[row], right[column]) for row, column in np.argwhere(mask)}

    best = (dense == dense.max(axis=0)) & (dense == dense.max(axis=1, keepdims=True))
    top = (dense >= np.sort(dense, axis=0)[-4]) | (dense >= np.sort(dense, axis=1)[:, -4, None])
    assert as_set(matching.links.pairs) == pairs_where(best)
    assert as_set(matching.candidates.pairs) == pairs_where(top)
    assert matching.candidates.score == pytest.approx(dense[top], abs=1e-5)


def test_a_tie_is_never_a_hit_or_a_link():
    matching = match(Embeddings(torch.ones(SIZE, 4), torch.ones(SIZE, 4)), CslsConfig())
    pool = np.arange(7)
    ranks = matching.scores.ranks(np.stack([pool, pool], axis=1), pool, pool)
    assert np.array_equal(ranks, np.full((2, 7), 7))
    assert len(matching.links.pairs) == 0


def test_a_rejected_pair_gives_way_to_the_next_best():
    embeddings = random_embeddings(2)
    (entity, *_), (best, second, *_) = TASK.unlinked
    embeddings.right[best] = embeddings.left[entity]
    embeddings.right[second] = embeddings.left[entity] + 0.01
    assert (entity, best) in as_set(match(embeddings, GreedyConfig()).links.pairs)

    task = replace(TASK, rejected_links=np.array([[entity, best]]))
    matching = match(embeddings, GreedyConfig(), task)
    assert (entity, second) in as_set(matching.links.pairs)
    assert (entity, best) not in as_set(matching.candidates.pairs)


def test_nothing_is_left_to_link_when_every_entity_is_a_seed():
    everyone = np.stack([np.arange(SIZE)] * 2, axis=1)
    matching = match(random_embeddings(3), CslsConfig(), replace(TASK, seed_links=everyone))
    assert matching.links.pairs.shape == matching.candidates.pairs.shape == (0, 2)
