"""The loop that the `evidence` and `sinkhorn` matchers share: search, measure, score, assign."""

from collections.abc import Collection, Sequence
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from kgalign.decide.assignment import AssignedScores, Assignment, Setting, assign
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Belief, Correspondence, Measure, Source
from kgalign.graph import Indices, Task, distinct_links, one_to_one, unlinked
from kgalign.linker.base import Candidates, Floats, Links, Matching
from kgalign.linker.calibration import (
    UNCALIBRATED,
    Calibration,
    calibrate,
    count_facts,
    represented,
)
from kgalign.linker.scorer import Feature, Scorer
from kgalign.ops.sparse import Vectors
from kgalign.search.sparse import nearest

_FOUND = 48  # new candidates for an entity, shared out among the indexes
_MIN_FOUND = 5
_FOUND_WHEN_SETTLED = 2  # from each index
_PAIRS_A_BLOCK = 1 << 20
_KEPT = 16  # candidates of an entity that enter the assignment
_CARRIED = 6  # those of them that are measured again in the next round
_SETTLED = 0.9
_SURE = 0.6
_FAINT = 0.05
_HOPED_SHARE = 0.85
_RUNNERS_UP_REFUSED = 0.9
_OUTGROWN = 1.2


class Rounds:
    """The state of the search for links. Each round replaces the links of the one before."""

    def __init__(
        self,
        task: Task,
        without: Collection[str],
        anchors: Indices,
        rng: np.random.Generator,
        sinkhorn: bool = False,
    ) -> None:
        self.shape = task.sizes
        self.correspondences: list[Correspondence] = []
        self.assignment: Assignment
        self.calibration = Calibration()
        self._steady = anchors[:0]
        self._rejected = task.rejected_links
        self._facts = count_facts(task, without)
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
        left, right = unlinked(links, self.shape)
        self.free = len(left), len(right)
        self._settle(self.candidates.within(left, right))

    def suppose(self, links: Indices) -> None:
        """Start from links that are probably right. Later rounds may drop them."""
        self.candidates = PairSet(distinct_links(links, without=self._rejected), self.shape)
        self._score = np.full(len(self.candidates), 20, np.float32)
        self.anchor(self._anchors)

    def links(self, above: float) -> Indices:
        """The new links that have more than this probability."""
        likely = np.flatnonzero(self.assignment.probability > above)
        links = self.candidates.pairs[likely]
        return links[one_to_one(links)]

    def run(self, sources: Sequence[Source], examples: Indices) -> None:
        """One round. The scorer is first fitted to `examples`, which must not be anchors."""
        self._measures: dict[Feature, Measure] = {}  # frees the last round's evidence
        self.candidates = self._search(self._gather(sources))
        touched = np.zeros(len(self.candidates), bool)
        for side, ends in enumerate(self.candidates.ends):
            touched |= np.isin(ends, examples[:, side])
        nearby = self.candidates.subset(np.flatnonzero(touched))
        measured = self._measure(nearby.pairs)
        if self._scorer is None or self._scorer.features != tuple(self._measures):
            centre = measured.sum(dim=0) / max(len(nearby), 1)
            self._scorer = Scorer(list(self._measures), centre, min(self.shape), self._rng)
        if len(nearby):
            self._scorer.fit(nearby, measured, examples, self.free)

        self._score = np.empty(len(self.candidates), np.float32)
        self._score[touched] = self._scorer.score(measured)
        for part in _blocks(np.flatnonzero(~touched)):
            self._score[part] = self._scorer.score(self._measure(self.candidates.pairs[part]))
        self._settle(self.candidates.best_of_either(self._score, _KEPT))
        weights = represented(self.candidates, self.assignment, examples, self._facts)
        if weights is not None:
            self._all_links = float(weights.sum()) + len(self._anchors)
            self.assignment = assign(self.candidates, self._score, self._setting)

    def calibrate(self, held: Indices) -> None:
        """Judge the last round on links that were not anchors.

        Without any, the scores only come down until few runners-up, which are mostly wrong, would
        pass for a partner if the best candidate were not there.
        """
        if len(held):
            weights = represented(self.candidates, self.assignment, held, self._facts)
            self.calibration = calibrate(self.candidates, self.assignment, held, weights, self.free)
            return
        linked = self.links(0.5)
        second = [self.candidates.best(side, self._score, 2)[linked[:, side], 1] for side in (0, 1)]
        runners_up = np.append(self._score, -np.inf)[np.concatenate(second)]
        if len(linked):
            excess = np.quantile(np.maximum(runners_up, 0), _RUNNERS_UP_REFUSED)
            self._score = self._score - np.float32(excess)
            self.assignment = assign(self.candidates, self._score, self._setting)

    def matching(self, count: int) -> Matching:
        """The last round's links, with `count` candidates for each entity."""
        pairs, log_odds = self.candidates.pairs, self.assignment.log_odds
        links = self.candidates.mutual_best(log_odds)
        shown = self.candidates.best_of_either(log_odds, count)
        contributions = {}
        if self._scorer is not None:
            parts = [self._scorer.contributions(self._measure(p)) for p in _blocks(pairs[shown])]
            contributions = {kind: np.concatenate([p[kind] for p in parts]) for kind in parts[0]}
            contributions["prior"] = self._score[shown] - sum(contributions.values())
            contributions["competition"] = (log_odds - self._score)[shown]
        return Matching(
            Links(pairs[links], log_odds[links], self.calibration.confidence(log_odds[links])),
            Candidates(pairs[shown], log_odds[shown], contributions),
            AssignedScores(self.candidates, self._score, log_odds, self._setting),
            estimate=self.calibration.estimate,
            messages=() if self.calibration.estimate or not len(links) else (UNCALIBRATED,),
        )

    def state(self) -> dict[str, Any]:
        """All that the next round needs, for a checkpoint."""
        scorer = self._scorer
        return {
            "anchors": self._anchors,
            "steady": self._steady,
            "candidates": self.candidates.pairs.astype(np.int32),
            "score": self._score,
            "all_links": self._all_links,
            "calibration": self.calibration.state(),
            "scorer": scorer and ([*map(astuple, scorer.features)], scorer.centre, scorer.weights),
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a `state`. A round must run before `matching` is called."""
        self.candidates = PairSet(state["candidates"].astype(np.int64), self.shape)
        self._score, self._all_links = state["score"], state["all_links"]
        self._steady = state["steady"]
        self.calibration = Calibration.restored(*state["calibration"])
        if state["scorer"]:
            features, centre, weights = state["scorer"]
            self._scorer = Scorer(
                [Feature(*fields) for fields in features], centre, min(self.shape), self._rng
            )
            self._scorer.weights = weights
        self._rng.bit_generator.state = state["rng"]
        self.anchor(state["anchors"])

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
        sure = np.concatenate([self._anchors, sure[one_to_one(sure)]])
        if len(sure) > _OUTGROWN * len(self._steady):
            self._steady = sure
        return Belief(soft, sure, self._steady)

    def _gather(self, sources: Sequence[Source]) -> list[tuple[Vectors, Vectors]]:
        """Take this round's measures and correspondences from the sources, and give the indexes."""
        evidence = [source(self.belief) for source in sources]
        self._measures = {key: value for part in evidence for key, value in part.measures.items()}
        self.correspondences = [match for part in evidence for match in part.correspondences]
        return [index for part in evidence for index in part.indexes]

    def _measure(self, pairs: Indices) -> torch.Tensor:
        """[pairs, features]"""
        measured = np.empty((len(self._measures), len(pairs)), np.float32)
        for row, measure in zip(measured, self._measures.values(), strict=True):
            row[:] = measure(pairs)
        return torch.from_numpy(measured).T

    def _search(self, indexes: list[tuple[Vectors, Vectors]]) -> PairSet:
        """The last round's best pairs, and each entity's nearest among those not yet settled."""
        settled = self.links(_SETTLED)
        open_ = unlinked(np.concatenate([self._anchors, settled]), self.shape)
        parts = [
            self.candidates.pairs[self.candidates.best_of_either(score, _CARRIED)]
            for score in (self._score, self.assignment.log_odds)
        ]
        count = max(_FOUND // max(len(indexes), 1), _MIN_FOUND)
        for index in indexes:
            for side, order in enumerate((1, -1)):
                asking = [(open_[side], count), (settled[:, side], _FOUND_WHEN_SETTLED)]
                found = nearest(index[side], index[1 - side], asking, open_[1 - side])
                parts.append(found[:, ::order])
        return PairSet(distinct_links(*parts, without=self._rejected), self.shape)


def _blocks(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // _PAIRS_A_BLOCK + 1)
