"""Which pairs are worth a person's answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from kgalign.decide.clusters import components
from kgalign.decide.links import Links
from kgalign.graph import Floats, Indices, among

if TYPE_CHECKING:
    from kgalign.runs.result import Result

_LOOKED_AT = 4  # pairs for each question; beyond them, a repeated entity is the better question


def choose_questions(result: Result, count: int, skipped: Indices) -> Links:
    """The pairs whose answers are expected to change the most, best first.

    This is uncertainty sampling: the pairs near the threshold, linked or not. An answer also
    settles its entities' other pairs, so none is asked about twice while others wait.
    """
    task, links, candidates = result.task, result.proposals, result.candidates
    if links.confidence is None:  # scores that are no odds only order the links themselves
        order = np.arange(len(links.pairs))[::-1]
        return links.take(order[~among(links.pairs[order], skipped)][:count])

    threshold = logit(np.clip(result.record["config"]["min_confidence"], 0.01, 0.99))
    others = ~among(candidates.pairs, links.pairs) & np.isfinite(candidates.score)
    if task.pooled:  # a pair within a cluster is a link already
        cluster = components(result.links(with_seeds=True).pairs, task.sizes[0])
        first, second = candidates.pairs.T
        others &= (first < second) & (cluster[first] != cluster[second])
    pool = Links(
        np.concatenate([links.pairs, candidates.pairs[others]]),
        np.append(links.score, candidates.score[others]),
        np.append(links.confidence, np.minimum(expit(candidates.score[others]), 0.5)),
    )
    pool = pool.take(np.flatnonzero(~among(pool.pairs, skipped)))
    assert pool.confidence is not None
    log_odds = logit(np.clip(pool.confidence.astype(float), 1e-12, 1 - 1e-12))
    ends = cluster[pool.pairs] if task.pooled else pool.pairs + np.array([0, task.sizes[0]])
    return pool.take(_spread_out(ends, abs(log_odds - threshold), count))


def _spread_out(ends: Indices, distance: Floats, count: int) -> Indices:
    """The nearest rows, with those that repeat an end of a nearer one put back."""
    order = np.argsort(distance, kind="stable")[: _LOOKED_AT * count]
    asked: set[int] = set()
    is_repeat = np.zeros(len(order), bool)
    for place, pair in enumerate(ends[order].tolist()):
        is_repeat[place] = not asked.isdisjoint(pair)
        if not is_repeat[place]:
            asked.update(pair)
    return order[np.argsort(is_repeat, kind="stable")[:count]]
