"""How much a cosine means in these two graphs, where near-identical strangers may be common.

Chance pairs two entities of one graph as readily as two of different graphs, so the close pairs
within each graph tell how many of those across are accidents. A house style or duplicates make
that count too high, so it is a feature for the scorer to weigh, and never a test.
"""

import numpy as np

from kgalign.evidence.base import both_ends
from kgalign.graph import Floats, Indices
from kgalign.ops.sparse import Vectors, pair_dots
from kgalign.search.sparse import nearest

_CROWD = 5  # enough to tell one sibling from a whole series
_MARGIN = 0.02  # cosines this close count as equal, so that the closest pair is not alone


class Chance:
    """The nearest neighbours of each row, across and within."""

    def __init__(self, left: Vectors, right: Vectors) -> None:
        self._across = _nearest(left, right, _CROWD + 2), _nearest(right, left, _CROWD + 2)
        self._twin = [_nearest(own, own, 2, itself=True)[:, 0] for own in (left, right)]
        self._sorted_twins = [np.sort(twin) for twin in self._twin]
        self._sorted_across = np.sort(min(self._across, key=len)[:, 0])
        self._others = [dots[:, 1:].sum(axis=1) for dots in self._across]

    def __call__(self, name: str, cosine: Floats, pairs: Indices) -> dict[str, Floats]:
        """The context of pairs with these cosines."""
        left, right = pairs.T
        levels = np.linspace(0, 1, 257)
        level = (np.clip(cosine, 0, 1) * 256).astype(np.int64)

        def count(ordered: Floats) -> Floats:
            return 1.0 + len(ordered) - np.searchsorted(ordered, levels - _MARGIN)

        within = np.log([count(ordered) for ordered in self._sorted_twins])
        across, size = np.log(count(self._sorted_across)), np.log1p(len(self._sorted_across))
        return {
            name: cosine,
            **both_ends(
                f"crowding by {name}", *(self._crowding(side, cosine, pairs) for side in (0, 1))
            ),
            **both_ends(f"twin by {name}", self._twin[0][left], self._twin[1][right]),
            f"excess by {name}": (across - within.mean(axis=0))[level],
            f"chance by {name}": (within.mean(axis=0) - size)[level],
            f"usual by {name}": np.full(len(pairs), np.median(self._sorted_across)),
        }

    def _crowding(self, side: int, cosine: Floats, pairs: Indices) -> Floats:
        """The mean of an entity's next few cosines, after its closest and this pair's own.

        The closest is mostly the partner, and would give away that there is one. So a runner-up
        has the crowd that it would have if the partner were not there.
        """
        own = pairs[:, side]
        best, last = self._across[side][own, 0], self._across[side][own, -1]
        skipped = np.where(cosine < best - 1e-6, np.maximum(cosine, last), last)
        return (self._others[side][own] - skipped) / _CROWD


def _nearest(own: Vectors, other: Vectors, k: int, itself: bool = False) -> Floats:
    """[rows, k]: each row's largest dots with the others, largest first, or 0."""
    size = own.shape[0]
    pairs = nearest(own, other, [(np.arange(size), k)], np.arange(other.shape[0]))
    if itself:
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    dots = pair_dots(own, other, pairs)
    order = np.lexsort((-dots, pairs[:, 0]))
    rows, largest = pairs[order, 0], np.zeros((size, k), np.float32)
    largest[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = dots[order]
    return largest
