"""What an earlier run measured, so that only the pairs of a few entities are measured again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgalign.decide.links import Candidates
from kgalign.decide.pairs import PairSet
from kgalign.graph import Floats, Indices, pair_keys
from kgalign.graph.links import locate


@dataclass(frozen=True)
class Earlier:
    """By the new task's numbers. Both sets of pairs are sorted."""

    open: tuple[NDArray[np.bool_], NDArray[np.bool_]]
    """Which left and right entities are searched for and measured again."""
    candidates: PairSet
    score: Floats
    shown: Candidates

    def scores(self, pairs: Indices, measure: Callable[[Indices], Floats]) -> Floats:
        rows = self._rows(self.candidates.pairs, pairs)
        score = np.append(self.score, np.float32(0))[rows]
        score[rows < 0] = measure(pairs[rows < 0])
        return score

    def contributions(
        self, pairs: Indices, measure: Callable[[Indices], dict[str, Floats]]
    ) -> dict[str, Floats]:
        rows = self._rows(self.shown.pairs, pairs)
        parts = measure(pairs[rows < 0])
        for kind, measured in parts.items():
            parts[kind] = np.append(self.shown.contributions[kind], np.float32(0))[rows]
            parts[kind][rows < 0] = measured
        return parts

    def _rows(self, among: Indices, pairs: Indices) -> Indices:
        """Of the pairs that need no measuring, and -1 for the others."""
        is_open = self.open[0][pairs[:, 0]] | self.open[1][pairs[:, 1]]
        return np.where(is_open, -1, locate(pair_keys(among), pair_keys(pairs)))
