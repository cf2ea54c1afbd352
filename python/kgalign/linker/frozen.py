"""The scores that a run keeps of an assignment, to rank reference links among."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kgalign.decide.assignment import Setting, assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import Floats, Indices, pair_keys
from kgalign.linker.base import FrozenScores
from kgalign.runtime.checkpoints.state import Arrays


@dataclass(frozen=True)
class AssignedScores(FrozenScores):
    """The scores of the candidate pairs, before the assignment. No other pair has a score."""

    kind = "assigned"

    candidates: PairSet
    scores: Floats
    assigned: Floats
    """Each pair's log-odds after the run's own assignment, which is the score that users see."""
    setting: Setting
    final: bool = False
    """Whether to rank by the run's own assignment, since it was not one-to-one."""
    filtered: bool = False
    """Whether an entity's other true partners are left out of a partner's rank."""

    def ranks(
        self, pairs: Indices, left_pool: Indices, right_pool: Indices
    ) -> tuple[Floats, Floats]:
        inside = self.candidates.within(left_pool, right_pool)
        pool = self.candidates.subset(inside)
        setting = replace(self.setting, free=(len(left_pool), len(right_pool)), accepted=0)
        log_odds = self.assigned[inside]
        if not self.final:
            log_odds = assign(pool, self.scores[inside], setting).log_odds
        found = pool.find(pairs)
        ranks = np.full((2, len(pairs)), np.inf)
        # Ordered by entity and then by falling odds, the last of a run of ties has its rank.
        _, level = np.unique(-log_odds, return_inverse=True)
        for side, ends in enumerate(pool.ends):
            keys = ends << 32 | level
            own = keys[found[found >= 0]]
            ordered = np.sort(np.delete(keys, found[found >= 0]) if self.filtered else keys)
            first = np.searchsorted(ordered, own >> 32 << 32)
            ranks[side, found >= 0] = (
                np.searchsorted(ordered, own, side="right") - first + self.filtered
            )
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
            "duplicates": np.array([self.final, self.filtered]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, embeddings: Arrays, device: str) -> Self:
        shape, free, (matched,), (sinkhorn,) = (
            tuple(arrays[name].tolist()) for name in ("shape", "free", "matched", "sinkhorn")
        )
        candidates = PairSet(arrays["pairs"].astype(np.int64), shape)
        setting = Setting(free, matched or None, sinkhorn)
        return cls(
            candidates,
            arrays["scores"],
            arrays["assigned"],
            setting,
            *map(bool, arrays.get("duplicates", ())),
        )

    def with_copies(self, pairs: Indices, originals: Indices) -> Self:
        """With these further pairs, each scored as the original pair in the same row."""
        every = np.concatenate([self.candidates.pairs, pairs])
        order = np.argsort(pair_keys(every))
        rows = np.append(np.arange(len(self.candidates)), self.candidates.find(originals))[order]
        return replace(
            self,
            candidates=PairSet(every[order], self.candidates.shape),
            scores=self.scores[rows],
            assigned=self.assigned[rows],
            filtered=True,
        )
