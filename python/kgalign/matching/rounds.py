"""The loop that the `evidence` and `sinkhorn` matchers share: search, measure, score, assign."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.graph import Task, distinct_links
from kgalign.matching.assignment import AssignedScores, Setting, assign
from kgalign.matching.base import Candidates, Floats, Indices, Links, Matching, among, known_links
from kgalign.matching.confidence import (
    MIN_HELD_BACK,
    UNCALIBRATED,
    Calibration,
    calibrate,
    count_links,
)
from kgalign.matching.pairs import PairSet, Shape
from kgalign.matching.products import Vectors, pair_dots
from kgalign.matching.scorer import Feature, Scorer
from kgalign.matching.search import nearest

_FOUND = 10  # new candidates for an entity from each search
_KEPT = 16  # candidates of an entity that enter the assignment
_CARRIED = 6  # those of them that are measured again in the next round
_SETTLED = 0.9
_SURE = 0.6
_FAINT = 0.05
_HOPED_SHARE = 0.85
_RUNNERS_UP_REFUSED = 0.9
_MAX_EXAMPLES = 3000

Measure: TypeAlias = Callable[[Indices], Floats]


class Belief(NamedTuple):
    """The links as they stand."""

    soft: csr_array
    """[left entities, right entities]: the probability of each link, and 1 for a known one."""
    sure: Indices
    """The known links, and those that are probably right."""


class Correspondence(NamedTuple):
    """A left relation or attribute, and the right one that says the same."""

    kind: str
    left: str
    right: str
    inverse: bool
    weight: float
    support: int


@dataclass
class Evidence:
    """What a source can tell about pairs of entities, given a belief."""

    measures: dict[Feature, Measure] = field(default_factory=dict)
    indexes: list[tuple[Vectors, Vectors]] = field(default_factory=list)
    """Left and right vectors whose largest dots are worth measuring."""
    correspondences: list[Correspondence] = field(default_factory=list)

    def compare(
        self, feature: Feature, left: Vectors, right: Vectors, search: bool = False
    ) -> None:
        """Add the dot of these vectors as a feature, and with `search` as an index too."""
        self.measures[feature] = partial(pair_dots, left, right)
        if search:
            self.indexes.append((left, right))

    def describe(self, feature: Feature, left: Floats, right: Floats) -> None:
        """Add a number about each entity alone, as context for the kind's other features."""
        self.measures[replace(feature, name=f"left {feature.name}")] = lambda p: left[p[:, 0]]
        self.measures[replace(feature, name=f"right {feature.name}")] = lambda p: right[p[:, 1]]


Source: TypeAlias = Callable[[Belief], Evidence]


class Rounds:
    """The state of the search for links. Each round replaces the links of the one before."""

    def __init__(
        self, task: Task, anchors: Indices, rng: np.random.Generator, sinkhorn: bool = False
    ) -> None:
        self.shape: Shape = (task.left.num_entities, task.right.num_entities)
        self.correspondences: list[Correspondence] = []
        self._rejected = task.rejected_links
        self._rng = rng
        self._sinkhorn = sinkhorn
        self._all_links: float | None = None  # how many true links there are, anchors included
        self._scorer: Scorer | None = None
        self.candidates = PairSet(anchors[:0], self.shape)
        self._score: Floats = np.empty(0, np.float32)
        self.anchor(anchors)

    def anchor(self, links: Indices) -> None:
        """Take these links, and no others, as known."""
        self._anchors = links
        self._free = [
            np.bincount(links[:, side], minlength=size) == 0 for side, size in enumerate(self.shape)
        ]
        self.free = (int(self._free[0].sum()), int(self._free[1].sum()))
        left, right = self.candidates.ends
        self._settle(np.flatnonzero(self._free[0][left] & self._free[1][right]))

    def suppose(self, links: Indices) -> None:
        """Start from links that are probably right. Later rounds may drop them."""
        self.candidates = PairSet.union([links], self.shape, self._rejected)
        self._score = np.full(len(self.candidates), 20, np.float32)
        self.anchor(self._anchors)

    def links(self, above: float) -> Indices:
        """The new links that have more than this probability."""
        likely = np.flatnonzero(self.assignment.probability > above)
        links = self.candidates.pairs[likely]
        return links[one_to_one(links)]

    def run(self, sources: Sequence[Source], examples: Indices) -> None:
        """One round. The scorer is first fitted to `examples`, which must not be anchors."""
        evidence = [source(self.belief) for source in sources]
        self.correspondences = [match for part in evidence for match in part.correspondences]
        indexes = [index for part in evidence for index in part.indexes]
        self.candidates = self._search(indexes)

        measures = {key: measure for part in evidence for key, measure in part.measures.items()}
        measured = torch.empty(len(measures), len(self.candidates))
        for row, measure in zip(measured.numpy(), measures.values(), strict=True):
            row[:] = measure(self.candidates.pairs)

        if self._scorer is None or self._scorer.features != tuple(measures):
            self._scorer = Scorer(list(measures), measured.T, self._rng)
        if len(examples) and len(self.candidates):
            self._scorer.fit(self.candidates, measured.T, examples, self.free)
        self._score = self._scorer.score(measured.T)
        kept = self.candidates.best_of_either(self._score, _KEPT)
        self._measured = measured.T, kept
        self._settle(kept)
        if count := count_links(self.candidates, self.assignment, examples):
            self._all_links = count + len(self._anchors)
            self.assignment = assign(self.candidates, self._score, self._setting)

    def calibrate(self, held: Indices) -> Calibration:
        """Judge the last round on links that were not anchors.

        Without any, the scores only come down until few runners-up, which are mostly wrong, would
        pass for a partner if the best candidate were not there.
        """
        if len(held):
            return calibrate(self.candidates, self.assignment, held, self.free)
        linked = self.links(0.5)
        second = [self.candidates.best(side, self._score, 2)[linked[:, side], 1] for side in (0, 1)]
        runners_up = np.append(self._score, -np.inf)[np.concatenate(second)]
        if len(linked):
            excess = np.quantile(np.maximum(runners_up, 0), _RUNNERS_UP_REFUSED)
            self._score = self._score - np.float32(excess)
            self.assignment = assign(self.candidates, self._score, self._setting)
        return Calibration()

    def matching(self, calibration: Calibration, count: int) -> Matching:
        """The last round's links, with `count` candidates for each entity."""
        pairs, log_odds = self.candidates.pairs, self.assignment.log_odds
        links = self.candidates.mutual_best(log_odds)
        shown = self.candidates.best_of_either(log_odds, count)
        contributions = {}
        if self._scorer is not None:
            measured, kept = self._measured
            contributions = self._scorer.contributions(measured[kept[shown]])
            contributions["competition"] = (log_odds - self._score)[shown]
        return Matching(
            Links(pairs[links], log_odds[links], calibration.confidence(log_odds[links])),
            Candidates(pairs[shown], log_odds[shown], contributions),
            AssignedScores(self.candidates, self._score, log_odds, self._setting),
            estimate=calibration.estimate,
            messages=() if calibration.estimate else (UNCALIBRATED,),
        )

    @property
    def _setting(self) -> Setting:
        matched = self._all_links and max(self._all_links - len(self._anchors), 1)
        return Setting(self.free, matched, self._sinkhorn)

    def _settle(self, kept: Indices) -> None:
        self.candidates, self._score = self.candidates.subset(kept), self._score[kept]
        self.__dict__.pop("belief", None)
        self.assignment = assign(self.candidates, self._score, self._setting)

    @cached_property
    def belief(self) -> Belief:
        """The links that the next round's evidence rests on."""
        # A wrong link does its neighbours less harm than a right one does them good.
        probability = assign(
            self.candidates, self._score, Setting(self.free, _HOPED_SHARE * min(self.free))
        ).probability
        likely = probability > _FAINT
        pairs = np.concatenate([self._anchors, self.candidates.pairs[likely]]).astype(np.int32)
        weights = np.append(np.ones(len(self._anchors)), probability[likely])
        soft = csr_array((weights.astype(np.float32), tuple(pairs.T)), shape=self.shape)
        sure = self.candidates.pairs[probability > _SURE]
        return Belief(soft, np.concatenate([self._anchors, sure[one_to_one(sure)]]))

    def _search(self, indexes: list[tuple[Vectors, Vectors]]) -> PairSet:
        """The last round's best pairs, and each entity's nearest among those not yet settled."""
        settled = self.links(_SETTLED)
        asking = [np.flatnonzero(free) for free in self._free]
        open_ = [np.setdiff1d(asking[side], settled[:, side]) for side in (0, 1)]
        parts = [
            self.candidates.pairs[self.candidates.best_of_either(score, _CARRIED)]
            for score in (self._score, self.assignment.log_odds)
        ]
        for left, right in indexes:
            parts.append(nearest(left, right, asking[0], open_[1], _FOUND))
            parts.append(nearest(right, left, asking[1], open_[0], _FOUND)[:, ::-1])
        return PairSet.union(parts, self.shape, self._rejected)


def hold_back(task: Task, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Split the known links into anchors and links to fit on, of which there are enough or none.

    A folder's validation links are the first to be held back. Links from a review never are,
    since they were chosen for being hard.
    """
    links = rng.permutation(distinct_links(known_links(task)))
    links = links[np.argsort(~among(links, task.validation_links), kind="stable")]
    eligible = np.flatnonzero(one_to_one(links) & ~among(links, task.accepted_links))
    count = min(max(round(share * len(eligible)), MIN_HELD_BACK), _MAX_EXAMPLES)
    held = eligible[: count if len(eligible) >= 2 * MIN_HELD_BACK else 0]
    return np.delete(links, held, axis=0), links[held]


def one_to_one(links: Indices) -> NDArray[np.bool_]:
    """Which links share no entity with another."""
    left, right = (np.bincount(ends)[ends] == 1 for ends in links.T)
    return left & right
