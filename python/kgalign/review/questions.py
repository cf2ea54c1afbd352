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

_AT_LEAST_EVERY = 4  # questions comes a link, and a pair left out: either may be confidently wrong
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
    order = _from_both_sides(log_odds - threshold)[: _LOOKED_AT * count]
    ends = cluster[pool.pairs] if task.pooled else pool.pairs + np.array([0, task.sizes[0]])
    return pool.take(order[_spread_out(ends[order])][:count])


def _from_both_sides(margin: Floats) -> Indices:
    """The rows from the nearest to the threshold, but with a share for each side of it."""
    order = np.argsort(abs(margin), kind="stable")
    is_link = margin[order] >= 0
    on_its_side = np.where(is_link, is_link.cumsum(), (~is_link).cumsum())
    turn = np.minimum(np.arange(len(order)), _AT_LEAST_EVERY * on_its_side - 1.5)
    return order[np.argsort(turn, kind="stable")]


def _spread_out(ends: Indices) -> Indices:
    """The rows in order, with those that repeat an end of an earlier one put back."""
    asked: set[int] = set()
    is_repeat = np.zeros(len(ends), bool)
    for place, pair in enumerate(ends.tolist()):
        is_repeat[place] = not asked.isdisjoint(pair)
        if not is_repeat[place]:
            asked.update(pair)
    return np.argsort(is_repeat, kind="stable")
