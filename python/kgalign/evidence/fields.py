"""Compares values that need not be equal, after Fellegi and Sunter (1969).

A field is a left attribute with a right one. How close two of its values are is a level, and a
level is worth the log of how much commoner it is among links than among random pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array, hstack

from kgalign.features.sparse import count_matrix
from kgalign.features.text import ngram_counts, tfidf
from kgalign.features.values import Values
from kgalign.graph import Indices, Task
from kgalign.linker.base import Floats
from kgalign.ops.sparse import Vectors, pair_dots

_LEVELS = 16
_MAX_VALUES = 3  # of one attribute of one entity; the closest two are compared
_MAX_LINKS = 5000
_MAX_COMPARISONS = 500_000  # between the values of linked entities, in search of fields
_MIN_LINKS = 5
_SCREENED = 160
_MAX_FIELDS = 64
_RANDOM_PAIRS = 4000
_MIN_INFORMATION = 0.3  # nats
_MIN_WORTH = -4.0


class Column:
    """One attribute's values, in the order of their entities."""

    def __init__(self, entity: Indices, number: Floats, code: Indices, entities: int) -> None:
        self.entity, self.number, self.code, self.entities = entity, number, code, entities
        self.sorted = np.sort(number)

    def counts(self) -> Indices:
        """How many values each entity has."""
        return np.bincount(self.entity, minlength=self.entities)


@dataclass
class Field:
    """Two columns of numbers, or of texts."""

    attributes: tuple[int, int]
    left: Column
    right: Column
    texts: csr_array | None
    slope: float = 1.0
    offset: float = 0.0
    """With `slope`, turns a left number into the right's units."""

    def levels(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The positions of the pairs that have values on both sides, and the level of each."""
        owner, left, right = _join(self.left.counts(), self.right.counts(), pairs)
        first = np.flatnonzero(np.diff(owner, prepend=-1))
        return owner[first], np.maximum.reduceat(self._level(left, right), first)

    def _level(self, left: Indices, right: Indices) -> Indices:
        if self.texts is not None:
            codes = np.column_stack([self.left.code[left], self.right.code[right]])
            cosine = pair_dots(self.texts, self.texts, codes)
            return (cosine * (_LEVELS - 0.999)).astype(np.int64)
        # The share of all values that lie between two numbers needs no scale, and it makes equal
        # rare values worth more than equal common ones.
        (left_from, left_to), (right_from, right_to) = self.spans
        between = np.maximum(left_to[left], right_to[right])
        between -= np.minimum(left_from[left], right_from[right])
        bits = np.log2(len(self.right.sorted) / between)
        return np.minimum(bits * (_LEVELS - 1) / self._max_bits, _LEVELS - 1).astype(np.int64)

    @property
    def _max_bits(self) -> float:
        return max(np.log2(len(self.right.sorted)), 10)

    @cached_property
    def spans(self) -> list[tuple[Indices, Indices]]:
        """For each left and right value, the range of its equals among the sorted right values."""
        ordered = self.right.sorted
        return [
            (np.searchsorted(ordered, numbers), np.searchsorted(ordered, numbers, "right"))
            for numbers in (self.left.number * self.slope + self.offset, self.right.number)
        ]

    def buckets(self, level: float) -> list[csr_array]:
        """Tokens that two numbers share when they are about as close as this level."""
        size = len(self.right.sorted)
        half = max(int(size / 2 ** (level * self._max_bits / (_LEVELS - 1))), 1)
        return [
            count_matrix(
                np.tile(column.entity, 2),
                np.concatenate([start // half, start // half + 1]),
                (column.entities, size // half + 2),
            ).sign()
            for column, (start, _) in zip((self.left, self.right), self.spans, strict=True)
        ]


class Fit(NamedTuple):
    """What the links say about a field."""

    field: Field
    worth: Floats  # [levels]
    information: float  # the mean worth of a link's level
    usual_level: float
    support: int


class LearntFields:
    """The fields that tell links from other pairs."""

    def __init__(self, fits: list[Fit]) -> None:
        self._fits = fits
        self._last: tuple[Indices, Floats] | None = None

    def agreement(self, pairs: Indices) -> Floats:
        """The summed worth of the fields that speak for each pair."""
        return self._worth(pairs)[0]

    def disagreement(self, pairs: Indices) -> Floats:
        """The same for those that speak against it, as a positive number."""
        return self._worth(pairs)[1]

    def matches(self) -> Iterator[tuple[int, int, float, int]]:
        """(left attribute, right attribute, weight from 0 to 1, support) for each field."""
        for fit in self._fits:
            yield *fit.field.attributes, float(-np.expm1(-fit.information)), fit.support

    def indexes(self) -> list[tuple[Vectors, Vectors]]:
        """Tokens that find the entities with close numbers. Close texts share words."""
        parts = []
        for fit in self._fits:
            if fit.field.texts is None:
                parts.append(
                    [
                        b * np.float32(fit.information**0.5)
                        for b in fit.field.buckets(fit.usual_level)
                    ]
                )
        if not parts:
            return []
        left, right = (hstack(side, format="csr") for side in zip(*parts, strict=True))
        return [(left, right)]

    def _worth(self, pairs: Indices) -> Floats:
        if self._last is None or self._last[0] is not pairs:
            totals = np.zeros((2, len(pairs)), np.float32)
            for fit in self._fits:
                positions, level = fit.field.levels(pairs)
                totals[0, positions] += np.maximum(fit.worth, 0)[level]
                totals[1, positions] -= np.minimum(fit.worth, 0)[level]
            self._last = pairs, totals
        return self._last[1]


class Fields:
    """Finds the fields of a task."""

    def __init__(
        self,
        task: Task,
        sides: tuple[Values, Values],
        codes: tuple[Indices, Indices],
        vocabulary: pa.StringArray,
        rng: np.random.Generator,
    ) -> None:
        self._rng = rng
        self._tables = [
            _Table(values, code, graph.num_entities)
            for values, code, graph in zip(sides, codes, (task.left, task.right), strict=True)
        ]
        self._texts = tfidf(ngram_counts(vocabulary, sizes=(3,)))

    def learn(self, links: Indices) -> LearntFields:
        """Take the most informative fields first, until each attribute is used."""
        links = self._rng.permutation(links)[:_MAX_LINKS]
        fits = [self._fit(*found, links) for found in self._screen(links)]
        fits.sort(key=lambda fit: -fit.information * np.log(fit.support + 1))
        chosen: list[Fit] = []
        used: tuple[set[int], set[int]] = set(), set()
        for fit in fits:
            left, right = fit.field.attributes
            fresh = (left not in used[0]) + (right not in used[1])
            # A few links seem informative by luck, and a used attribute repeats what is known.
            needed = _MIN_INFORMATION * (1 if fresh == 2 else 3) + _MIN_LINKS / max(fit.support, 1)
            if fresh and fit.information > needed:
                chosen.append(fit)
                used[0].add(left)
                used[1].add(right)
        return LearntFields(chosen[:_MAX_FIELDS])

    def _screen(self, links: Indices) -> Iterator[tuple[int, int, bool]]:
        """The pairs of attributes whose values go together on the links, and whether as numbers."""
        left, right = self._tables
        cost = np.cumsum(left.counts[links[:, 0]] * right.counts[links[:, 1]])
        links = links[: max(np.searchsorted(cost, _MAX_COMPARISONS), 4 * _MIN_LINKS)]
        _, i, j = _join(left.counts, right.counts, links)
        numeric = left.numeric[i] & right.numeric[j]
        keys, group = np.unique(
            (left.attribute[i] << 31 | right.attribute[j]) << 1 | numeric, return_inverse=True
        )
        support = np.bincount(group)

        def mean(values: Floats) -> Floats:
            return np.bincount(group, values) / support

        x, y = left.quantile[i], right.quantile[j]
        spread = (mean(x * x) - mean(x) ** 2) * (mean(y * y) - mean(y) ** 2)
        correlation = (mean(x * y) - mean(x) * mean(y)) / np.sqrt(np.maximum(spread, 1e-9))
        cosine = np.zeros(len(i))
        texts = np.column_stack([left.code[i], right.code[j]])[~numeric]
        cosine[~numeric] = pair_dots(self._texts, self._texts, texts)
        likeness = np.where(keys & 1, correlation**3, mean(cosine))
        promise = np.where(
            (support >= _MIN_LINKS) & (likeness > 0.1), likeness * np.log(support), 0
        )
        for key in keys[
            np.argsort(-promise, kind="stable")[: min(_SCREENED, np.count_nonzero(promise))]
        ].tolist():
            yield key >> 32, key >> 1 & 0x7FFFFFFF, bool(key & 1)

    def _fit(self, a: int, b: int, numeric: bool, links: Indices) -> Fit:
        left, right = self._tables[0].column(a, numeric), self._tables[1].column(b, numeric)
        field = Field((a, b), left, right, None if numeric else self._texts)
        if numeric:
            _, i, j = _join(left.counts(), right.counts(), links)
            field.slope, field.offset = _conversion(left.number[i], right.number[j])
        _, linked = field.levels(links)
        draws = [self._rng.choice(column.entity, _RANDOM_PAIRS) for column in (left, right)]
        _, random = field.levels(np.column_stack(draws))

        chance = (np.bincount(random, minlength=_LEVELS) + 0.5) / (len(random) + _LEVELS / 2)
        among_links = (np.bincount(linked, minlength=_LEVELS) + 4 * chance) / (len(linked) + 4)
        # Closer is never worse, which also fills in the levels that few links reach.
        ratio = isotonic_regression(among_links / chance, weights=chance).x
        worth = np.maximum(np.log(ratio), _MIN_WORTH)
        return Fit(
            field, worth, float(among_links @ worth), float(np.quantile(linked, 0.3)), len(linked)
        )


class _Table:
    """One graph's values by entity, a few for each attribute."""

    def __init__(self, values: Values, code: Indices, entities: int) -> None:
        slots = values.entity << 32 | values.attribute
        order = np.lexsort((values.number, slots))
        slots = slots[order]
        rows = order[np.arange(len(slots)) - np.searchsorted(slots, slots) < _MAX_VALUES]
        self.entity, self.attribute = values.entity[rows], values.attribute[rows]
        self.number, self.code = values.number[rows], code[rows]
        self.counts = np.bincount(self.entity, minlength=entities)

        sizes = np.bincount(self.attribute)
        self.numeric = np.isfinite(self.number)
        self.numeric &= (np.bincount(self.attribute, self.numeric) > sizes / 2)[self.attribute]
        self._starts = np.concatenate([[0], np.cumsum(sizes)])
        self._by_attribute = np.argsort(self.attribute, kind="stable")
        rank = np.empty(len(rows))
        rank[np.lexsort((self.number, self.attribute))] = np.arange(len(rows))
        self.quantile = (rank - self._starts[self.attribute]) / sizes[self.attribute]

    def column(self, attribute: int, numeric: bool) -> Column:
        rows = self._by_attribute[self._starts[attribute] : self._starts[attribute + 1]]
        rows = rows[self.numeric[rows]] if numeric else rows
        return Column(self.entity[rows], self.number[rows], self.code[rows], len(self.counts))


def _conversion(left: Floats, right: Floats) -> tuple[float, float]:
    """The factor, or else the line, that takes most of the left numbers nearest to the right."""
    lines = [(1.0, 0.0)]
    if (scalable := left * right > 0).any():
        lines.append((float(np.median(right[scalable] / left[scalable])), 0.0))
    order = np.argsort(left, kind="stable")
    half = len(order) // 2
    run, rise = (side[order[len(order) - half :]] - side[order[:half]] for side in (left, right))
    if (run > 0).any():
        slope = float(np.median(rise[run > 0] / run[run > 0]))
        lines.append((slope, float(np.median(right - slope * left))))
    errors = [np.median(np.abs(slope * left + offset - right)) for slope, offset in lines]
    # A line with more freedom has to earn it.
    return lines[int(np.argmin(np.array(errors) * 1.2 ** np.arange(len(lines))))]


def _join(left: Indices, right: Indices, pairs: Indices) -> tuple[Indices, Indices, Indices]:
    """Every left value with every right value of each pair, given how many each entity has.

    Returns the pair's position, and the positions of the two values in the order of entities.
    """
    owner = np.flatnonzero((left > 0)[pairs[:, 0]])
    owner = owner[(right > 0)[pairs[owner, 1]]]
    sizes = left[pairs[owner, 0]] * right[pairs[owner, 1]]
    step = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    owner = np.repeat(owner, sizes)
    x, y = pairs.take(owner, axis=0).T
    i, j = np.divmod(step, right[y])
    return owner, (np.cumsum(left) - left)[x] + i, (np.cumsum(right) - right)[y] + j
