"""Compares one attribute's values with another's, on a scale of levels from unlike to equal."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.evidence.corpus import Content
from kgalign.features.sparse import count_matrix, indicator
from kgalign.graph import Floats, Indices
from kgalign.graph.rows import ranges
from kgalign.ops.sparse import pair_dots

LEVELS = 16
_MAX_VALUES = 3  # of one attribute of one entity; the closest two are compared
_MIN_BITS = 10  # so that the top level means one in a thousand, even in a short column


@dataclass(frozen=True)
class Column:
    """Some of a graph's values, in the order of their entities."""

    text: Indices
    """Their rows in `vectors`."""
    entity: Indices
    number: Floats
    code: Indices
    entities: int
    vectors: csr_array
    """Unit vectors of texts."""

    @cached_property
    def counts(self) -> Indices:
        """How many values each entity has."""
        return np.bincount(self.entity, minlength=self.entities)

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return self.counts > 0

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    def take(self, chosen: Indices) -> "Column":
        parts = self.text[chosen], self.entity[chosen], self.number[chosen], self.code[chosen]
        return Column(*parts, self.entities, self.vectors)


class Table:
    """One graph's values by entity, a few for each attribute."""

    def __init__(self, content: Content, vectors: csr_array) -> None:
        """`vectors` has a row for each of the content's texts."""
        values, attributes = content.values, len(content.serial)
        slots = values.entity << 32 | values.attribute
        order = np.lexsort((values.number, slots))
        slots = slots[order]
        kept = order[np.arange(len(slots)) - np.searchsorted(slots, slots) < _MAX_VALUES]
        parts = content.value_rows, values.entity, values.number, content.value_codes
        self.values = Column(*parts, content.size, vectors).take(kept)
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
        return self.values.take(rows[np.isfinite(self.values.number[rows])] if numeric else rows)


class ColumnPair:
    """Two columns of texts, or of numbers with the `line` that turns left ones into right ones."""

    def __init__(self, left: Column, right: Column, line: tuple[float, float] | None) -> None:
        self._columns, self._line = [left, right], line
        self._ordered = np.sort(right.number) if line else np.empty(0)
        self._max_bits = max(np.log2(len(self._ordered) or 1), _MIN_BITS)
        self._spans = [self._span(side, column) for side, column in enumerate(self._columns)]

    def having(self, side: int, column: Column) -> "ColumnPair":
        """With further records' column on this side, on the same scale."""
        pair = copy(self)
        pair._columns, pair._spans = [*self._columns], [*self._spans]
        pair._columns[side], pair._spans[side] = column, self._span(side, column)
        return pair

    def levels(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The positions of the pairs that have values on both sides, and the level of each."""
        owner, left, right = join(self._columns[0], self._columns[1], pairs)
        level = self._level(left, right)
        if (is_first := owner[1:] != owner[:-1]).all():
            return owner, level
        first = np.append(0, np.flatnonzero(is_first) + 1)
        return owner[first], np.maximum.reduceat(level, first)

    def buckets(self, side: int, level: float) -> csr_array:
        """Tokens that two numbers share when they are about as close as this level."""
        column, size = self._columns[side], len(self._ordered)
        half = max(int(size / 2 ** (level * self._max_bits / (LEVELS - 1))), 1)
        first, shape = self._spans[side][0] // half, (column.entities, size // half + 2)
        return indicator(
            count_matrix(np.tile(column.entity, 2), np.append(first, first + 1), shape)
        )

    def _level(self, i: Indices, j: Indices) -> Indices:
        """How close the values at these positions of the two columns are."""
        left, right = self._columns
        if self._line is None:
            rows = np.column_stack([left.text[i], right.text[j]])
            return (pair_dots(left.vectors, right.vectors, rows) * (LEVELS - 0.999)).astype(
                np.int64
            )
        # The share of all values that lie between two numbers needs no scale, and it makes equal
        # rare values worth more than equal common ones.
        (left_from, left_to), (right_from, right_to) = self._spans
        between = np.maximum(left_to[i], right_to[j]) - np.minimum(left_from[i], right_from[j])
        bits = np.log2(len(self._ordered) / np.maximum(between, 1))
        level = np.minimum(bits * (LEVELS - 1) / self._max_bits, LEVELS - 2).astype(np.int64)
        # The top level is for rare equal values: where links are exact, the next day is far off.
        return np.where((left.code[i] == right.code[j]) & (level >= LEVELS // 2), LEVELS - 1, level)

    def _span(self, side: int, column: Column) -> Indices:
        """[2, values]: the range of each number's equals among the sorted right ones."""
        if self._line is None:
            return np.empty((2, 0), np.int64)
        numbers = column.number if side else column.number * self._line[0] + self._line[1]
        order, spans = np.argsort(numbers), np.empty((2, len(numbers)), np.int64)
        spans[0, order] = np.searchsorted(self._ordered, numbers[order])  # far quicker in order
        spans[1, order] = np.searchsorted(self._ordered, numbers[order], "right")
        return spans


def join(left: Column, right: Column, pairs: Indices) -> tuple[Indices, Indices, Indices]:
    """Every left value with every right value of each pair.

    Returns the pair's position, and the positions of the two values in their columns.
    """
    owner = np.flatnonzero(left.present[pairs[:, 0]])
    owner = owner[right.present[pairs[owner, 1]]]
    x, y = pairs.take(owner, axis=0).T
    sizes = left.counts[x] * right.counts[y]
    if len(sizes) == sizes.sum():
        return owner, left.starts[x], right.starts[y]
    pair, step = ranges(np.zeros_like(sizes), sizes)
    i, j = np.divmod(step, right.counts[y][pair])
    return owner[pair], left.starts[x][pair] + i, right.starts[y][pair] + j
