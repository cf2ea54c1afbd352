"""From scored pairs to one-to-one links, each entity's candidates, and how good the links are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kgalign.decide.assignment import Assignment, Setting, assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import Floats, Indices


@dataclass(frozen=True)
class Links:
    """New links: one-to-one, between unlinked entities, and none of them rejected."""

    pairs: Indices  # [n, 2]
    score: Floats  # [n]
    confidence: Floats | None = None  # [n], the probability that the link is right

    def take(self, rows: Indices) -> Links:
        """These rows, in this order."""
        confidence = None if self.confidence is None else self.confidence[rows]
        return Links(self.pairs[rows], self.score[rows], confidence)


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

    def at(self, min_confidence: float) -> tuple[float, float]:
        """For the links with at least this confidence. Both are 0 if there are none."""
        kept = self.confidence[self.confidence >= min_confidence].astype(np.float64)
        return float(kept.sum() / max(len(kept), 1)), float(kept.sum() / max(self.true_links, 1))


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

    def likely(self, above: float) -> tuple[Indices, Floats]:
        """The mutually best pairs above this probability, and their probabilities."""
        best = self.candidates.mutual_best(self.assignment.log_odds)
        best = best[self.assignment.probability[best] > above]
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


def decide(prediction: Prediction, count: int) -> tuple[Links, Candidates, Estimate]:
    """Link the pairs that are the best of both their entities, and keep `count` candidates each."""
    scored, linkable = prediction.scored, prediction.linkable
    pairs, log_odds = scored.candidates.pairs, scored.assignment.log_odds
    best = scored.candidates.mutual_best(log_odds)
    best = best[linkable[best]]
    links = Links(pairs[best], log_odds[best], prediction.confidence(log_odds[best]))

    shown = scored.candidates.best_of_either(np.where(linkable, log_odds, -np.inf), count)
    shown = shown[linkable[shown]]
    parts = prediction.contributions(pairs[shown])
    parts["prior"] = scored.score[shown] - sum(parts.values())
    parts["competition"] = (log_odds - scored.score)[shown]

    probability = scored.assignment.probability
    share = probability[linkable].sum() / max(probability.sum(), 1e-9)
    confidence = prediction.confidence(log_odds[best]).astype(np.float32)
    true_links = max(share * scored.assignment.matched, float(confidence.sum()))
    estimate = Estimate(confidence, true_links, prediction.held_back)
    return links, Candidates(pairs[shown], log_odds[shown], parts), estimate
