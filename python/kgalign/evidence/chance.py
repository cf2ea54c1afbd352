"""How much a cosine means in these sources, where near-identical strangers may be common.

Chance pairs two entities of one source as readily as two of different sources, so the close pairs
within each source tell how many of those across are accidents. A house style or duplicates make
that count too high, so it is a feature for the scorer to weigh, and never a test.
"""

from collections.abc import Sequence

import numpy as np

from kgalign.evidence.base import both_ends
from kgalign.graph import Floats, Indices, Sources
from kgalign.ops.sparse import Vectors, pair_dots
from kgalign.search.sparse import Keys

_CROWD = 5  # enough to tell one sibling from a whole series
_LEVELS = 256  # of a cosine, at which the pairs are counted
_MARGIN = 0.02  # cosines this close count as equal, so that the closest pair is not alone
_COUNTED = 25_000  # rows of a source; more would hardly change the logarithm of a count
_MOST_SEARCHED = 8  # sources of a pool, each a search for every row; the eighth stands for smaller


class Surroundings:
    """Some rows' largest dots in each source. They are searched for when they are first needed."""

    def __init__(
        self, vectors: Vectors, source: Indices, keys: Sequence[Keys], searched: Indices, own: bool
    ) -> None:
        """`own` says whether they are the rows of the `keys`, and not further ones."""
        self.source, self._vectors, self._own = source, vectors, own
        self._keys, self._searched = keys, searched
        self._crowds = np.full((len(source), len(searched), 3), np.nan, np.float32)
        self._twins = np.full(len(source), np.nan, np.float32)

    def crowds(self, rows: Indices, places: Indices) -> Floats:
        """[rows, 3]: in these searched sources, the largest dot, the last, and the others' sum."""
        crowds = self._crowds[rows, places]
        if not (lacking := np.isnan(crowds[:, 0])).any():
            return crowds
        for place in np.unique(places[lacking]).tolist():
            new = np.unique(rows[lacking & (places == place)])
            dots = self._largest(new, self._searched[place], _CROWD + 2)[0]
            self._crowds[new, place] = np.transpose([dots[:, 0], dots[:, -1], dots[:, 1:].sum(1)])
        return self._crowds[rows, places]

    def twins(self, rows: Indices) -> Floats:
        """Each row's largest dot with another of its source.

        A further row's nearest does not count, as it may be an earlier version of that row.
        """
        lacking = np.unique(rows[np.isnan(self._twins[rows])])
        for source in np.unique(self.source[lacking]).tolist():
            new = lacking[self.source[lacking] == source]
            dots, found = self._largest(new, source, 2)
            itself = (found[:, 0] == new) | (not self._own)
            self._twins[new] = np.where(itself, dots[:, 1], dots[:, 0])
        return self._twins[rows]

    def _largest(self, rows: Indices, source: int, k: int) -> tuple[Floats, Indices]:
        """[rows, k]: the largest dots of these ascending rows, or 0, and their keys."""
        keys = self._keys[source]
        pairs = keys.nearest(self._vectors, rows, k)
        dots = pair_dots(self._vectors, keys.vectors, pairs)
        order = np.lexsort((-dots, pairs[:, 0]))
        own = pairs[order, 0]
        cells = np.searchsorted(rows, own), np.arange(len(own)) - np.searchsorted(own, own)
        largest, found = np.zeros((len(rows), k), np.float32), np.full((len(rows), k), -1)
        largest[cells], found[cells] = dots[order], pairs[order, 1]
        return largest, found


class Chance:
    """The context of a cosine, from the nearest neighbours of each row.

    A pair within one source of a pool has none: there, the close pairs are what is sought.
    """

    def __init__(self, left: Vectors, right: Vectors, sources: Sources | None) -> None:
        """With `sources`, both sides are their pool."""
        sizes = np.array(sources.sizes if sources else (left.shape[0], right.shape[0]))
        starts = np.cumsum(sizes) - sizes if sources else (0, 0)
        rows = [start + np.arange(size) for start, size in zip(starts, sizes, strict=True)]
        vectors = [left] * len(sizes) if sources else [left, right]
        self._keys, self._pooled = list(map(Keys, vectors, rows)), sources is not None
        self._searched = np.argsort(-sizes, kind="stable")[:_MOST_SEARCHED]
        self._place = np.full(len(sizes), len(self._searched) - 1)
        self._place[self._searched] = np.arange(len(self._searched))
        if sources:
            self.sides = [self._surroundings(left, sources.of_entity, own=True)] * 2
        else:
            self.sides = [
                self._surroundings(own, np.full(sizes[side], side), own=True)
                for side, own in enumerate(vectors)
            ]

        self._sizes, shape = sizes, (len(sizes), len(self._searched))
        self._within = np.zeros((len(sizes), _LEVELS + 1))
        self._between, self._usual = np.zeros((*shape, _LEVELS + 1)), np.zeros(shape)
        for source, size in enumerate(sizes.tolist() if len(sizes) > 1 else ()):
            side, sample = self.sides[min(source, 1)], rows[source][:: size // _COUNTED + 1]
            self._within[source] = _counts(side.twins(sample), size)
            for place in np.unique(np.delete(self._place, source)).tolist():
                best = side.crowds(sample, np.full(len(sample), place))[:, 0]
                self._between[source, place] = _counts(best, size)
                self._usual[source, place] = np.median(best)

    def further(self, vectors: Vectors, side: int) -> Surroundings:
        """For further rows of one side of an alignment."""
        return self._surroundings(vectors, np.full(vectors.shape[0], side), own=False)

    def __call__(
        self, name: str, cosine: Floats, pairs: Indices, sides: Sequence[Surroundings]
    ) -> dict[str, Floats]:
        """The context of pairs with these cosines."""
        if not self._pooled:
            return {name: cosine} | self._context(name, cosine, pairs, sides)
        apart = sides[0].source[pairs[:, 0]] != sides[1].source[pairs[:, 1]]
        context = self._context(name, cosine[apart], pairs[apart], sides)
        padded = np.zeros((len(context), len(pairs)), np.float32)
        padded[:, apart] = [*context.values()]
        return {name: cosine} | dict(zip(context, padded, strict=True))

    def _context(
        self, name: str, cosine: Floats, pairs: Indices, sides: Sequence[Surroundings]
    ) -> dict[str, Floats]:
        level = (np.clip(cosine, 0, 1) * _LEVELS).astype(np.int64)
        left, right = (side.source[ends] for side, ends in zip(sides, pairs.T, strict=True))
        crowding = [
            _crowding(side.crowds(ends, self._place[other]), cosine)
            for side, ends, other in zip(sides, pairs.T, (right, left), strict=True)
        ]
        twins = [side.twins(ends) for side, ends in zip(sides, pairs.T, strict=True)]
        within = (self._within[left, level] + self._within[right, level]) / 2
        # The smaller source's rows have the better chance of a partner, so they are counted.
        turned = self._sizes[right] < self._sizes[left]
        smaller, place = np.where(turned, right, left), self._place[np.where(turned, left, right)]
        return {
            **both_ends(f"crowding by {name}", *crowding),
            **both_ends(f"twin by {name}", *twins),
            f"excess by {name}": self._between[smaller, place, level] - within,
            f"chance by {name}": within - np.log1p(self._sizes)[smaller],
            f"usual by {name}": self._usual[smaller, place],
        }

    def _surroundings(self, vectors: Vectors, source: Indices, own: bool) -> Surroundings:
        return Surroundings(vectors, source, self._keys, self._searched, own)


def _counts(dots: Floats, size: int) -> Floats:
    """For each level, the log of how many of a source's rows reach it, from a sample's dots."""
    levels = np.linspace(0, 1, _LEVELS + 1) - _MARGIN
    return np.log1p((len(dots) - np.searchsorted(np.sort(dots), levels)) * (size / len(dots)))


def _crowding(crowds: Floats, cosine: Floats) -> Floats:
    """The mean of an entity's next few cosines, after its closest and this pair's own.

    The closest is mostly the partner, and would give away that there is one. So a runner-up has
    the crowd that it would have if the partner were not there.
    """
    best, last, others = crowds.T
    return (others - np.where(cosine < best - 1e-6, np.maximum(cosine, last), last)) / _CROWD
