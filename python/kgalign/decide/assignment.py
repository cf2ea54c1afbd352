"""Joint assignment on sparse candidates, in which an entity may stay without a partner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kgalign.decide.cardinality import MAX_SCORE, MAX_SHARE, Cardinality, share_out
from kgalign.decide.clusters import components
from kgalign.decide.pairs import PairSet
from kgalign.graph import Floats

_ITERATIONS = 20  # more change no link, though a tie between two entities can go on for long
_EM_ITERATIONS = 60  # from a half, to find that one entity in a thousand has a partner
_SETTLED = 1e-5  # the relative change in every total under which iterating stops
_TRANSITIVE = np.float32(3)  # for a pair that other links imply: those are right 19 times in 20


@dataclass(frozen=True)
class Setting:
    """What an assignment needs beside the scores."""

    free: tuple[int, int]
    """How many left and right entities are to be assigned."""
    matched: float | None = None
    """How many links there are among them. If that isn't known, EM estimates it."""
    sinkhorn: bool = False
    """Run Sinkhorn's iteration, whose probabilities are flatter, and not belief propagation."""
    cardinality: Cardinality | None = None
    """Unless it is one-to-one. The free entities then include those of the known links."""
    accepted: int = 0
    """The links that a review took out of the free entities, which makes no other less likely."""

    def prior_odds(self, matched: float) -> float:
        """What turns a score's odds into a pair's, when there are this many links."""
        # Two spare entities a side keep the last ones left over from being forced together.
        sizes = np.maximum(self.free, 1)
        matched = float(np.clip(matched, 0.5, MAX_SHARE * sizes.min()))
        everyone = np.sqrt((sizes + self.accepted).prod())
        return float((matched + self.accepted) * everyone / (sizes - matched + 2).prod())


@dataclass(frozen=True)
class Assignment:
    """How likely each candidate pair is to be a link, given all the others."""

    log_odds: Floats
    odds: tuple[Floats, Floats]
    """As the left and as the right entity sees each pair: its odds against having no partner."""
    matched: float
    """How many links there are expected to be."""

    @cached_property
    def probability(self) -> Floats:
        return expit(self.log_odds)


def assign(candidates: PairSet, score: Floats, setting: Setting) -> Assignment:
    """Share each entity out among its candidates and "no partner".

    This is belief propagation for a matching (Williams and Lau 2014): the two sides take turns to
    divide each pair's weight by that of the entity's other options. Sinkhorn's iteration differs
    only in counting the pair itself among those.

    `score` is each pair's log-odds against no partner, for an entity as likely as not to have one.
    """
    if setting.cardinality:
        log_odds, matched = share_out(candidates.pairs, score, setting.cardinality)
        if setting.cardinality.duplicated.all() and not setting.cardinality.pooled:
            log_odds += _TRANSITIVE * _completing(candidates, log_odds > 0)
        return Assignment(log_odds, (np.exp(log_odds),) * 2, matched)
    left, right = candidates.ends
    likelihood = np.exp(np.clip(score, -MAX_SCORE, MAX_SCORE), dtype=np.float64)
    matched = setting.matched or min(setting.free) / 2

    def rivals(total: Floats, own: Floats) -> Floats:
        return total if setting.sinkhorn else np.maximum(total - own, 1)

    by_left = likelihood * setting.prior_odds(matched)
    total: Floats = np.ones(candidates.shape[1])
    for _ in range(_ITERATIONS if setting.matched else _EM_ITERATIONS):
        before = total
        total = 1 + candidates.totals(0, by_left)
        matched = setting.matched or float((1 - 1 / total).sum())
        weight = likelihood * setting.prior_odds(matched)
        by_right = weight / rivals(total[left], by_left)
        total = 1 + candidates.totals(1, by_right)
        by_left = weight / rivals(total[right], by_right)
        if np.allclose(total, before, rtol=_SETTLED, atol=0):
            break
    others = np.maximum((1 + candidates.totals(0, by_left))[left] - by_left, 1)
    others *= np.maximum(total[right] - by_right, 1)
    log_odds = np.log(by_left * by_right / others).astype(np.float32) / 2
    return Assignment(log_odds, (by_left, by_right), matched)


def _completing(candidates: PairSet, likely: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The other pairs within each group of entities whose pairs are mostly likely ones."""
    ends, size = candidates.pairs + np.array([0, candidates.shape[0]]), sum(candidates.shape)
    group = components(ends[likely], size)
    left, right = (
        np.bincount(own, minlength=size) for own in np.split(group, candidates.shape[:1])
    )
    own, other = group[ends].T
    dense = 2 * np.bincount(own[likely], minlength=size) > left * right
    return (own == other) & dense[own] & ~likely
