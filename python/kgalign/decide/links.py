"""From scored pairs to links, each entity's candidates, and how good the links are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kgalign.decide.assignment import Assignment, Setting, assign
from kgalign.decide.clusters import agglomerate
from kgalign.decide.pairs import PairSet
from kgalign.graph import Floats, Indices
from kgalign.graph.rows import sums

_UNSURE = 0.02  # the least confidence of a merge that is still proposed for review
_TAKEN = -20.0  # log-odds under which a pair has an entity that a known link holds


@dataclass(frozen=True)
class Links:
    """New links. None of them is known or rejected."""

    pairs: Indices  # [n, 2]
    score: Floats  # [n]
    confidence: Floats | None = None  # [n], the probability that the link is right

    def take(self, rows: Indices) -> Links:
        """These rows, in this order."""
        confidence = None if self.confidence is None else self.confidence[rows]
        return Links(self.pairs[rows], self.score[rows], confidence)

    def best_first(self) -> Links:
        """By confidence, then by score. Confidence is cut to the precision that the files show."""
        if self.confidence is None:
            return self.take(np.argsort(-self.score, kind="stable"))
        confidence = self.confidence.astype(np.float32)
        return replace(self, confidence=confidence).take(np.lexsort((-self.score, -confidence)))


@dataclass(frozen=True)
class Candidates:
    """The best few partners of each unlinked entity, in any order. Every link is among them."""

    pairs: Indices  # [c, 2]
    score: Floats  # [c]
    contributions: Mapping[str, Floats] = field(default_factory=dict)
    """What each kind of evidence adds to each score, under the name that users see."""


@dataclass(frozen=True)
class Estimate:
    """The precision and recall that the confidences imply."""

    confidence: Floats  # [n], of each proposed link
    true_links: float  # how many there are thought to be, found or not
    held_back: int  # how many known links the confidence was checked on
    weight: Indices  # [n], how many pairs each link stands for: in a pool, all those that it joins

    def at(self, min_confidence: float) -> tuple[float, float]:
        """For the links with at least this confidence. Both are 0 if there are none."""
        weight = self.weight * (self.confidence >= min_confidence)
        right = float(weight @ self.confidence.astype(np.float64))
        return right / max(float(weight.sum()), 1), right / max(self.true_links, 1)


@dataclass(frozen=True)
class ScoredPairs:
    """Candidate pairs, each with its log-odds against having no partner."""

    candidates: PairSet
    score: Floats
    setting: Setting

    @cached_property
    def assignment(self) -> Assignment:
        return assign(self.candidates, self.score, self.setting)

    def subset(self, positions: Indices) -> ScoredPairs:
        """The pairs at these ascending positions."""
        return ScoredPairs(self.candidates.subset(positions), self.score[positions], self.setting)

    @cached_property
    def links_between_sources(self) -> Floats:
        """[sources, sources]: how many links are expected. One-to-one, it is a single number."""
        if (cardinality := self.setting.cardinality) is None:
            return np.array(self.assignment.matched)
        (own, other), count = cardinality.sources_of(self.candidates.pairs), len(cardinality.sizes)
        links = sums(own * count + other, self.assignment.probability, count**2)
        return links.reshape(count, count)

    @cached_property
    def proposed(self) -> Indices:
        """The ascending positions of the pairs that would be links if no confidence were asked.

        They are the best of both their entities. A duplicate's own best is enough.
        """
        log_odds, cardinality = self.assignment.log_odds, self.setting.cardinality
        if cardinality is None:
            return self.candidates.mutual_best(log_odds)
        wins = log_odds > 0
        for side, ends in enumerate(self.candidates.ends):
            duplicated = cardinality.duplicated[cardinality.source[side][ends]]
            wins |= duplicated & self.candidates.wins(side, log_odds)
        return np.flatnonzero(wins & (log_odds > _TAKEN))

    def likely(self, above: float) -> tuple[Indices, Floats]:
        """The proposed pairs above this probability, and their probabilities."""
        best = self.proposed[self.assignment.probability[self.proposed] > above]
        return self.candidates.pairs[best], self.assignment.probability[best]


@dataclass(frozen=True)
class Prediction:
    """What a linker says of two graphs."""

    scored: ScoredPairs
    linkable: NDArray[np.bool_]
    """Which of the pairs may be links. The others only served as evidence, and as rivals."""
    confidence: Callable[[Floats], Floats]
    """From a pair's log-odds in the assignment to the chance that it is a link."""
    contributions: Callable[[Indices], dict[str, Floats]]
    """What each kind of evidence adds to the score of these pairs."""
    held_back: int
    rejected: Indices


def decide(prediction: Prediction, count: int) -> tuple[Links, Candidates, Estimate]:
    """Link the proposed pairs, or merge a pool's, and keep `count` candidates for each entity."""
    scored, linkable = prediction.scored, prediction.linkable
    pairs, log_odds = scored.candidates.pairs, scored.assignment.log_odds
    if (pool := scored.setting.cardinality) and pool.pooled:
        chance = prediction.confidence(log_odds) * linkable
        best, confidence, weight = agglomerate(pairs, chance, pool, prediction.rejected, _UNSURE)
        # Doubtful merges snowball, so each counts only as the pair that it rests on.
        weight, expected = np.where(confidence >= 0.5, weight, 1), 0.0
    else:
        best = scored.proposed[linkable[scored.proposed]]
        confidence, weight = prediction.confidence(log_odds[best]), np.ones(len(best), int)
        probability = scored.assignment.probability
        share = probability[linkable].sum() / np.maximum(probability.sum(), 1e-9)
        expected = float(share * scored.assignment.matched)
    links = Links(pairs[best], log_odds[best], confidence)

    is_shown = np.zeros(len(pairs), bool)
    is_shown[scored.candidates.best_of_either(np.where(linkable, log_odds, -np.inf), count)] = True
    is_shown[best] = True
    shown = np.flatnonzero(is_shown & linkable)
    parts = prediction.contributions(pairs[shown])
    parts["prior"] = scored.score[shown] - sum(parts.values())
    parts["competition"] = (log_odds - scored.score)[shown]

    true_links = max(expected, float(confidence @ weight))
    estimate = Estimate(confidence.astype(np.float32), true_links, prediction.held_back, weight)
    return links, Candidates(pairs[shown], log_odds[shown], parts), estimate
