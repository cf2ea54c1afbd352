"""Joint assignment on sparse candidates, in which an entity may stay without a partner."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices
from kgalign.linker.base import Floats, FrozenScores
from kgalign.runtime.checkpoints.state import Arrays

_ITERATIONS = 20
_SETTLED = 1e-5  # the relative change in every total under which iterating stops
_MAX_SCORE = 60.0
_MAX_SHARE = 0.98


@dataclass(frozen=True)
class Setting:
    """What an assignment needs beside the scores."""

    free: tuple[int, int]
    """How many left and right entities are to be assigned."""
    matched: float | None = None
    """How many links there are among them. If that isn't known, EM estimates it."""
    sinkhorn: bool = False
    """Run Sinkhorn's iteration, whose probabilities are flatter, and not belief propagation."""

    def prior_odds(self, matched: float) -> float:
        """What turns a score's odds into a pair's, when there are this many links."""
        # Two spare entities a side keep the last ones left over from being forced together.
        sizes = np.maximum(self.free, 1)
        matched = float(np.clip(matched, 0.5, _MAX_SHARE * sizes.min()))
        return float(matched * np.sqrt(sizes.prod()) / (sizes - matched + 2).prod())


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
    left, right = candidates.ends
    likelihood = np.exp(np.clip(score, -_MAX_SCORE, _MAX_SCORE), dtype=np.float64)
    matched = setting.matched or min(setting.free) / 2

    def rivals(total: Floats, own: Floats) -> Floats:
        return total if setting.sinkhorn else np.maximum(total - own, 1)

    by_left = likelihood * setting.prior_odds(matched)
    total: Floats = np.ones(candidates.shape[1])
    for _ in range(_ITERATIONS):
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


@dataclass(frozen=True)
class AssignedScores(FrozenScores):
    """The scores of the candidate pairs, before the assignment. No other pair has a score."""

    kind = "assigned"

    candidates: PairSet
    scores: Floats
    assigned: Floats
    """Each pair's log-odds after the run's own assignment, which is the score that users see."""
    setting: Setting

    def ranks(
        self, pairs: Indices, left_pool: Indices, right_pool: Indices
    ) -> tuple[Floats, Floats]:
        inside = self.candidates.within(left_pool, right_pool)
        pool = self.candidates.subset(inside)
        setting = replace(self.setting, free=(len(left_pool), len(right_pool)))
        log_odds = assign(pool, self.scores[inside], setting).log_odds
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

    def to_arrays(self) -> Arrays:
        return {
            "pairs": self.candidates.pairs.astype(np.int32),
            "scores": self.scores,
            "assigned": self.assigned,
            "shape": np.array(self.candidates.shape),
            "free": np.array(self.setting.free),
            "matched": np.array([self.setting.matched or 0.0]),
            "sinkhorn": np.array([self.setting.sinkhorn]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, embeddings: Arrays, device: str) -> Self:
        shape, free, (matched,), (sinkhorn,) = (
            tuple(arrays[name].tolist()) for name in ("shape", "free", "matched", "sinkhorn")
        )
        candidates = PairSet(arrays["pairs"].astype(np.int64), shape)
        setting = Setting(free, matched or None, sinkhorn)
        return cls(candidates, arrays["scores"], arrays["assigned"], setting)
