"""Joint assignment on sparse candidates, in which an entity may stay without a partner."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kgalign.matching.base import Floats, FrozenScores, Indices
from kgalign.matching.pairs import PairSet

if TYPE_CHECKING:
    from kgalign.models import Embeddings

_ITERATIONS = 20
_MAX_SCORE = 60.0
_MAX_SHARE = 0.98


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


def assign(
    candidates: PairSet, score: Floats, free: tuple[int, int], sinkhorn: bool = False
) -> Assignment:
    """Share each entity out among its candidates and "no partner".

    This is belief propagation for a matching (Williams and Lau 2014). The two sides take turns to
    divide each pair's weight by that of the entity's other options.

    Args:
        score: The log-odds of each pair against no partner, for an entity that is as likely as not
            to have one. The share that really do is estimated along the way, by EM.
        free: How many left and right entities are to be assigned.
        sinkhorn: Divide by the weight of all the options, the pair's own included. That is
            Sinkhorn's iteration, whose probabilities are flatter.
    """
    left, right = candidates.ends
    likelihood = np.exp(np.clip(score, -_MAX_SCORE, _MAX_SCORE), dtype=np.float64)
    sizes = np.maximum(free, 1)
    matched = sizes.min() / 2
    by_left = likelihood * _prior_odds(matched, sizes)
    for _ in range(_ITERATIONS):
        total = 1 + candidates.totals(0, by_left)
        matched = float((1 - 1 / total).sum())
        weight = likelihood * _prior_odds(matched, sizes)
        by_right = weight / np.maximum(total[left] - (0 if sinkhorn else by_left), 1)
        total = 1 + candidates.totals(1, by_right)
        by_left = weight / np.maximum(total[right] - (0 if sinkhorn else by_right), 1)
    others = np.maximum((1 + candidates.totals(0, by_left))[left] - by_left, 1)
    others *= np.maximum(total[right] - by_right, 1)
    log_odds = np.log(by_left * by_right / others).astype(np.float32) / 2
    return Assignment(log_odds, (by_left, by_right), matched)


def _prior_odds(matched: float, sizes: Indices) -> float:
    matched = float(np.clip(matched, 0.5, _MAX_SHARE * sizes.min()))
    return float(matched * np.sqrt(sizes.prod()) / (sizes - matched).prod())


@dataclass(frozen=True)
class AssignedScores(FrozenScores):
    """The scores of the candidate pairs, before the assignment. No other pair has a score."""

    kind = "assigned"

    candidates: PairSet
    scores: Floats
    assigned: Floats
    """Each pair's log-odds after the run's own assignment, which is the score that users see."""
    sinkhorn: bool

    def ranks(
        self, pairs: Indices, left_pool: Indices, right_pool: Indices
    ) -> tuple[Floats, Floats]:
        left, right = self.candidates.ends
        inside = np.flatnonzero(np.isin(left, left_pool) & np.isin(right, right_pool))
        pool = self.candidates.subset(inside)
        free = len(left_pool), len(right_pool)
        log_odds = assign(pool, self.scores[inside], free, self.sinkhorn).log_odds
        found = pool.find(pairs)
        ranks = np.full((2, len(pairs)), np.inf)
        # Ordered by entity and then by falling odds, the last of a run of ties has its rank.
        _, level = np.unique(-log_odds, return_inverse=True)
        for side, ends in enumerate(pool.ends):
            keys = ends << 32 | level
            ordered, own = np.sort(keys), keys[found[found >= 0]]
            first = np.searchsorted(ordered, own >> 32 << 32)
            ranks[side, found >= 0] = np.searchsorted(ordered, own, side="right") - first
        return ranks[0], ranks[1]

    def score(self, pairs: Indices) -> Floats:
        return np.append(self.assigned, np.float32(np.nan))[self.candidates.find(pairs)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "pairs": self.candidates.pairs.astype(np.int32),
            "scores": self.scores,
            "assigned": self.assigned,
            "shape": np.array(self.candidates.shape),
            "sinkhorn": np.array([self.sinkhorn]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], embeddings: Embeddings | None) -> Self:
        left, right = arrays["shape"].tolist()
        candidates = PairSet(arrays["pairs"].astype(np.int64), (left, right))
        return cls(candidates, arrays["scores"], arrays["assigned"], bool(arrays["sinkhorn"][0]))
