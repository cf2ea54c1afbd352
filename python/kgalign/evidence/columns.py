"""Compares one attribute's values with another's, on a scale of levels from unlike to equal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kgalign.features.sparse import count_matrix
from kgalign.features.values import Values
from kgalign.graph import Floats, Indices
from kgalign.graph.rows import ranges
from kgalign.ops.sparse import pair_dots

LEVELS = 16
_MAX_VALUES = 3  # of one attribute of one entity; the closest two are compared
_MIN_BITS = 10  # so that the top level means one in a thousand, even in a short column


@dataclass(frozen=True)
class Column:
    """Some of a graph's values, in the order of their entities."""

    rows: Indices
    """Their rows in the graph's literals."""
    entity: Indices
    number: Floats
    code: Indices
    entities: int

    @cached_property
    def counts(self) -> Indices:
        """How many values each entity has."""
        return np.bincount(self.entity, minlength=self.entities)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    def take(self, chosen: Indices) -> "Column":
        parts = self.rows[chosen], self.entity[chosen], self.number[chosen], self.code[chosen]
        return Column(*parts, self.entities)


class Table:
    """One graph's values by entity, a few for each attribute."""

    def __init__(self, values: Values, code: Indices, entities: int, attributes: int) -> None:
        slots = values.entity << 32 | values.attribute
        order = np.lexsort((values.number, slots))
        slots = slots[order]
        kept = order[np.arange(len(slots)) - np.searchsorted(slots, slots) < _MAX_VALUES]
        self.values = Column(values.rows, values.entity, values.number, code, entities).take(kept)
        self.attribute = values.attribute[kept]

        self.sizes = np.bincount(self.attribute, minlength=attributes)
        self.numeric = np.isfinite(self.values.number)
        mostly = np.bincount(self.attribute, self.numeric, attributes) > self.sizes / 2
        self.numeric &= mostly[self.attribute]
        self._starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self._by_attribute = np.argsort(self.attribute, kind="stable")

    @cached_property
    def quantile(self) -> Floats:
        """Each value's place among its attribute's, from 0 to 1."""
        rank = np.empty(len(self.attribute))
        rank[np.lexsort((self.values.number, self.attribute))] = np.arange(len(rank))
        return (rank - self._starts[self.attribute]) / self.sizes[self.attribute]

    def column(self, attribute: int, numeric: bool) -> Column:
        rows = self._by_attribute[self._starts[attribute] : self._starts[attribute + 1]]
        return self.values.take(rows[self.numeric[rows]] if numeric else rows)


@dataclass(frozen=True)
class ColumnPair:
    """Two columns of numbers, or of texts."""

    left: Column
    right: Column
    texts: csr_array | None
    """A unit vector for each code, or None for numbers."""
    slope: float = 1.0
    offset: float = 0.0
    """With `slope`, turns a left number into the right's units."""

    def levels(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The positions of the pairs that have values on both sides, and the level of each."""
        owner, left, right = join(self.left, self.right, pairs)
        first = np.flatnonzero(np.diff(owner, prepend=-1))
        return owner[first], np.maximum.reduceat(self.level(left, right), first)

    def level(self, left: Indices, right: Indices) -> Indices:
        """How close the values at these positions of the two columns are."""
        if self.texts is not None:
            codes = np.column_stack([self.left.code[left], self.right.code[right]])
            cosine = pair_dots(self.texts, self.texts, codes)
            return (cosine * (LEVELS - 0.999)).astype(np.int64)
        # The share of all values that lie between two numbers needs no scale, and it makes equal
        # rare values worth more than equal common ones.
        (left_from, left_to), (right_from, right_to) = self._spans
        between = np.maximum(left_to[left], right_to[right])
        between -= np.minimum(left_from[left], right_from[right])
        bits = np.log2(len(self.right.number) / between)
        level = np.minimum(bits * (LEVELS - 1) / self._max_bits, LEVELS - 2).astype(np.int64)
        # The top level is for rare equal values: where links are exact, the next day is far off.
        equal = self.left.code[left] == self.right.code[right]
        return np.where(equal & (level >= LEVELS // 2), LEVELS - 1, level)

    def buckets(self, level: float) -> list[csr_array]:
        """Tokens that two numbers share when they are about as close as this level."""
        size = len(self.right.number)
        half = max(int(size / 2 ** (level * self._max_bits / (LEVELS - 1))), 1)
        return [
            count_matrix(
                np.tile(column.entity, 2),
                np.concatenate([start // half, start // half + 1]),
                (column.entities, size // half + 2),
            ).sign()
            for column, (start, _) in zip((self.left, self.right), self._spans, strict=True)
        ]

    @property
    def _max_bits(self) -> float:
        return max(np.log2(len(self.right.number) or 1), _MIN_BITS)

    @cached_property
    def _spans(self) -> list[tuple[Indices, Indices]]:
        """For each left and right value, the range of its equals among the sorted right values."""
        ordered = np.sort(self.right.number)
        return [
            (np.searchsorted(ordered, numbers), np.searchsorted(ordered, numbers, "right"))
            for numbers in (self.left.number * self.slope + self.offset, self.right.number)
        ]


def join(left: Column, right: Column, pairs: Indices) -> tuple[Indices, Indices, Indices]:
    """Every left value with every right value of each pair.

    Returns the pair's position, and the positions of the two values in their columns.
    """
    owner = np.flatnonzero((left.counts > 0)[pairs[:, 0]])
    owner = owner[(right.counts > 0)[pairs[owner, 1]]]
    x, y = pairs.take(owner, axis=0).T
    sizes = left.counts[x] * right.counts[y]
    if len(sizes) == sizes.sum():
        return owner, left.starts[x], right.starts[y]
    pair, step = ranges(np.zeros_like(sizes), sizes)
    i, j = np.divmod(step, right.counts[y][pair])
    return owner[pair], left.starts[x][pair] + i, right.starts[y][pair] + j
