"""A sparse set of candidate pairs, which can be read by left or by right entity."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.graph import Floats, Indices, pair_keys
from kgalign.graph.links import locate
from kgalign.graph.rows import sums

Shape = tuple[int, int]
"""How many entities the left and the right graph have."""


class PairSet:
    """Distinct pairs in sorted order. Arrays of scores go with it, position by position."""

    def __init__(self, pairs: Indices, shape: Shape) -> None:
        self.pairs = pairs
        self.shape = shape
        self.ends = (pairs[:, 0].copy(), pairs[:, 1].copy())

    def __len__(self) -> int:
        return len(self.pairs)

    def subset(self, positions: Indices) -> "PairSet":
        """The pairs at these ascending positions."""
        return PairSet(self.pairs.take(positions, axis=0), self.shape)

    def within(self, left: Indices, right: Indices) -> Indices:
        """The ascending positions of the pairs between these entities."""
        return np.flatnonzero(np.isin(self.ends[0], left) & np.isin(self.ends[1], right))

    def find(self, pairs: Indices) -> Indices:
        """The position of each pair, or -1."""
        return locate(pair_keys(self.pairs), pair_keys(pairs))

    def totals(self, side: int, values: NDArray) -> Floats:
        """The sum of the values of each entity's pairs."""
        return sums(self.ends[side], values, self.shape[side])

    def best(self, side: int, score: Floats, k: int) -> Indices:
        """[entities, k]: the positions of each entity's best pairs, best first, padded with -1."""
        top = self._top(side, score, k)
        positions = np.full((self.shape[side], k), -1)
        positions[np.arange(k) < np.diff(top.indptr)[:, None]] = top.indices
        return positions

    def best_of_either(self, score: Floats, k: int) -> Indices:
        """The ascending positions of the pairs that are among the k best of either entity."""
        chosen = np.zeros(len(self), bool)
        for side in (0, 1):
            chosen[self._top(side, score, k).indices] = True
        return np.flatnonzero(chosen)

    def mutual_best(self, score: Floats) -> Indices:
        """The ascending positions of the pairs that beat every other pair of both entities."""
        return np.flatnonzero(self.wins(0, score) & self.wins(1, score))

    def wins(self, side: int, score: Floats) -> NDArray[np.bool_]:
        """Which pairs beat every other pair of their entity on this side."""
        highest = np.full(self.shape[side], -np.inf, score.dtype)
        np.maximum.at(highest, self.ends[side], score)
        top = score == highest[self.ends[side]]
        return top & (self.totals(side, top) == 1)[self.ends[side]]

    def _top(self, side: int, score: Floats, k: int) -> csr_array:
        from kgalign.ops.sparse import top_entries  # evaluation has no need of torch

        starts, positions = self._groups[side]
        cells = (score[positions].astype(np.float32, copy=False), positions, starts)
        return top_entries(csr_array(cells, shape=(self.shape[side], len(self))), k)

    @cached_property
    def _groups(self) -> list[tuple[Indices, Indices]]:
        """For each side, where each entity's pairs start in a list of positions, and that list."""
        starts = np.searchsorted(self.ends[0], np.arange(self.shape[0] + 1))
        by_left = csr_array((np.arange(len(self)), self.ends[1], starts), shape=self.shape)
        return [(matrix.indptr, matrix.data) for matrix in (by_left, by_left.tocsc())]
