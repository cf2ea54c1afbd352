"""The candidates that came closest to being an entity's link."""

import numpy as np

from kgalign.decide.clusters import components
from kgalign.decide.links import Links
from kgalign.graph import Indices, among, pair_keys
from kgalign.runs.result import Result
from kgalign.runs.tables import places


def runners_up(result: Result, count: int, wanted: Indices | None = None) -> Links:
    """Each entity's `count` best candidates that the matcher did not propose, best first.

    With `wanted` pairs, only those of their entities. A pool's are given one way round, and leave
    out the members of the entity's own cluster.
    """
    task, pairs, score = result.task, result.candidates.pairs, result.candidates.score
    rows = np.flatnonzero(np.isfinite(score))
    if wanted is not None:
        ends = entity_numbers(result, pairs[rows])
        rows = rows[np.isin(ends, entity_numbers(result, wanted)).any(axis=1)]
    pairs, score = pairs[rows], score[rows]
    decided = np.concatenate([result.proposals.pairs, task.known_links, task.rejected_links])
    if task.pooled:
        pairs, decided = np.sort(pairs), np.sort(decided)
        cluster = components(result.links(with_seeds=True).pairs, task.sizes[0])
        rows = np.unique(pair_keys(pairs), return_index=True)[1]
        rows = rows[np.not_equal(*cluster[pairs[rows]].T)]
        pairs, score = pairs[rows], score[rows]
    others = Links(pairs, score).take(np.flatnonzero(~among(pairs, decided))).best_first()

    ends = entity_numbers(result, others.pairs).ravel()
    by_entity = np.argsort(ends, kind="stable")
    is_best = np.zeros(len(others.pairs), bool)
    is_best[by_entity[places(ends[by_entity]) < count] // 2] = True
    return others.take(np.flatnonzero(is_best))


def entity_numbers(result: Result, pairs: Indices) -> Indices:
    """With the right graph's entities numbered after the left's. A pool's are one set already."""
    return pairs + np.array([0, 0 if result.task.pooled else result.task.sizes[0]])
