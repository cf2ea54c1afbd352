"""How much a cosine means in these two graphs, where near-identical strangers may be common.

Chance pairs two entities of one graph as readily as two of different graphs, so the close pairs
within each graph tell how many of those across are accidents. A house style or duplicates make
that count too high, so it is a feature for the scorer to weigh, and never a test.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kgalign.evidence.base import both_ends
from kgalign.graph import Floats, Indices, Sources
from kgalign.ops.sparse import Vectors, pair_dots
from kgalign.search.sparse import nearest

_CROWD = 5  # enough to tell one sibling from a whole series
_LEVELS = 256  # of a cosine, at which the pairs are counted
_MARGIN = 0.02  # cosines this close count as equal, so that the closest pair is not alone


class _Side(NamedTuple):
    """For each row, its source and its largest dot within that."""

    source: Indices
    twin: Floats


class Chance(ABC):
    """The context of a cosine, from the nearest neighbours of each row."""

    def __init__(self, across: list[Floats], twins: list[Floats], sides: list[_Side]) -> None:
        """For each source: its rows' largest dots with another source, and within their own."""
        levels, self._sides = np.linspace(0, 1, _LEVELS + 1), sides

        def counts(dots: Floats) -> Floats:
            return np.log(1.0 + len(dots) - np.searchsorted(np.sort(dots), levels - _MARGIN))

        self._within, self._between = (np.array([*map(counts, own)]) for own in (twins, across))
        self._size = np.log1p([len(dots) for dots in across])
        self._usual = np.array([np.median(dots) for dots in across])

    @staticmethod
    def of(left: Vectors, right: Vectors, sources: Sources | None) -> "Chance":
        """With `sources`, both sides are their pool."""
        return _InPool(left, sources) if sources else _BetweenTwo(left, right)

    def __call__(self, name: str, cosine: Floats, pairs: Indices) -> dict[str, Floats]:
        """The context of pairs with these cosines."""
        level = (np.clip(cosine, 0, 1) * _LEVELS).astype(np.int64)
        (left, left_twin), (right, right_twin) = (
            (side.source[ends], side.twin[ends])
            for side, ends in zip(self._sides, pairs.T, strict=True)
        )
        within, between = (
            (own[left, level] + own[right, level]) / 2 for own in (self._within, self._between)
        )
        return {
            name: cosine,
            **both_ends(
                f"crowding by {name}", *(self._crowding(side, cosine, pairs) for side in (0, 1))
            ),
            **both_ends(f"twin by {name}", left_twin, right_twin),
            f"excess by {name}": between - within,
            f"chance by {name}": within - (self._size[left] + self._size[right]) / 2,
            f"usual by {name}": np.minimum(self._usual[left], self._usual[right]),
        }

    @abstractmethod
    def _crowding(self, side: int, cosine: Floats, pairs: Indices) -> Floats:
        """How near the next few rows are to this end of each pair."""


class _BetweenTwo(Chance):
    def __init__(self, left: Vectors, right: Vectors) -> None:
        self._across = _nearest(left, right, _CROWD + 2), _nearest(right, left, _CROWD + 2)
        self._others = [dots[:, 1:].sum(axis=1) for dots in self._across]
        twins = [_nearest(own, own, 2, np.not_equal)[:, 0] for own in (left, right)]
        sides = [_Side(np.full(len(twin), side), twin) for side, twin in enumerate(twins)]
        super().__init__([min(self._across, key=len)[:, 0]] * 2, twins, sides)

    def _crowding(self, side: int, cosine: Floats, pairs: Indices) -> Floats:
        """The mean of an entity's next few cosines, after its closest and this pair's own.

        The closest is mostly the partner, and would give away that there is one. So a runner-up
        has the crowd that it would have if the partner were not there.
        """
        own = pairs[:, side]
        best, last = self._across[side][own, 0], self._across[side][own, -1]
        skipped = np.where(cosine < best - 1e-6, np.maximum(cosine, last), last)
        return (self._others[side][own] - skipped) / _CROWD


class _InPool(Chance):
    """An entity may have a partner in every other source, so its crowd is that of its own.

    A pair within one source has no context: there, the close pairs are what is sought.
    """

    def __init__(self, rows: Vectors, sources: Sources) -> None:
        self._source = source = sources.of_entity
        within = np.zeros((len(source), _CROWD + 1), np.float32)
        across: Floats = np.zeros(len(source))
        if len(sources.sizes) > 1:
            across = _nearest(rows, rows, _CROWD + 2, lambda a, b: source[a] != source[b])[:, 0]
            for size, end in zip(sources.sizes, np.cumsum(sources.sizes), strict=True):
                own = rows[end - size : end]
                within[end - size : end] = _nearest(own, own, _CROWD + 1, np.not_equal)
        self._crowd = within[:, :_CROWD].mean(axis=1)
        ends, twin = np.cumsum(sources.sizes)[:-1], within[:, 0]
        super().__init__(np.split(across, ends), np.split(twin, ends), [_Side(source, twin)] * 2)

    def __call__(self, name: str, cosine: Floats, pairs: Indices) -> dict[str, Floats]:
        apart = np.not_equal(*self._source[pairs].T)
        context = super().__call__(name, cosine, pairs)
        return {key: values * apart for key, values in context.items()} | {name: cosine}

    def _crowding(self, side: int, cosine: Floats, pairs: Indices) -> Floats:
        return self._crowd[pairs[:, side]]


def _nearest(
    own: Vectors, other: Vectors, k: int, counts: Callable[[Indices, Indices], Any] | None = None
) -> Floats:
    """[rows, k]: each row's largest dots in the pairs that count, largest first, or 0."""
    size = own.shape[0]
    pairs = nearest(own, other, [(np.arange(size), k)], np.arange(other.shape[0]))
    if counts:
        pairs = pairs[counts(*pairs.T)]
    dots = pair_dots(own, other, pairs)
    order = np.lexsort((-dots, pairs[:, 0]))
    rows, largest = pairs[order, 0], np.zeros((size, k), np.float32)
    largest[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = dots[order]
    return largest
