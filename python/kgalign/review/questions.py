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

_LEFT_OUT = 0.5  # log-odds under the threshold at which to ask first: pairs there are underrated
_HUB = 0.3  # log-odds further from it at which a pair with e times the edges is as good a question
_LOOKED_AT = 4  # pairs for each question; beyond them, a repeated entity is the better question


def choose_questions(result: Result, count: int, skipped: Indices) -> Links:
    """The pairs whose answers are expected to change the most, best first.

    Those are the pairs near the threshold, linked or not. An answer also settles its entities'
    other pairs, so none is asked about twice while others wait. In a graph it is evidence for the
    neighbours too, so well-connected pairs come sooner.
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
    degrees = [
        np.bincount(graph.triples[:, ::2].ravel(), minlength=graph.num_entities)[ends]
        for graph, ends in zip((task.left, task.right), pool.pairs.T, strict=True)
    ]
    merit = _HUB * np.log1p(np.minimum(*degrees)) - abs(log_odds - threshold + _LEFT_OUT)
    ends = cluster[pool.pairs] if task.pooled else pool.pairs + np.array([0, task.sizes[0]])
    return pool.take(_spread_out(ends, merit, count))


def _spread_out(ends: Indices, merit: Floats, count: int) -> Indices:
    """The best rows, with those that repeat an end of a better one put back."""
    order = np.argsort(-merit, kind="stable")[: _LOOKED_AT * count]
    asked: set[int] = set()
    is_repeat = np.zeros(len(order), bool)
    for place, pair in enumerate(ends[order].tolist()):
        is_repeat[place] = not asked.isdisjoint(pair)
        if not is_repeat[place]:
            asked.update(pair)
    return order[np.argsort(is_repeat, kind="stable")[:count]]
