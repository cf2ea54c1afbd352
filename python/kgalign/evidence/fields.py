"""Compares values that need not be equal, after Fellegi and Sunter (1969).

A field is a left attribute with a right one. How close two of its values are is a level, and a
level is worth the log of how much commoner it is among links than among random pairs.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array, hstack

from kgalign.evidence.base import Comparison, Index
from kgalign.evidence.batch import Batch
from kgalign.evidence.columns import LEVELS, Column, ColumnPair, Table, join
from kgalign.evidence.corpus import Corpus
from kgalign.features.text import Characters
from kgalign.graph import Floats, Indices
from kgalign.graph.rows import row_order
from kgalign.ops.sparse import pair_dots

_MAX_LINKS = 5000  # more would change no level's worth by much
_MIN_LINKS = 5  # fewer agree by luck
# These three bound the time that the search for fields takes, and the memory.
_MAX_COMPARISONS = 500_000  # between the values of linked entities
_MAX_SCREENED_VALUES = 128  # of one entity: those of the commonest attributes
_MAX_SCREENED = 160
_MAX_FIELDS = 64  # each costs a pass over the candidates, and the 65th best adds little
_MIN_LIKENESS = 0.1  # unrelated texts, and the ranks of unrelated numbers, stay under it
_RANDOM_PAIRS = 4000  # enough to see a level that one pair in a thousand reaches
_MIN_INFORMATION = 0.3  # nats; a field that tells less mostly repeats the entity's class
_MISSED = 0.3  # of the links, whose numbers are too far apart to be searched for in this field
_MIN_WORTH = -4.0  # any source has about one value in fifty wrong


class Field(NamedTuple):
    """What the links say about a left attribute and a right one."""

    left: str
    right: str
    numeric: bool
    slope: float
    offset: float
    """With `slope`, turns a left number into the right's units."""
    worth: Floats
    """[levels]: the log-likelihood ratio of each."""
    information: float
    """The mean worth of a link's level."""
    usual_level: float
    support: int


class AppliedFields:
    """Fields with their columns."""

    def __init__(self, fields: list[tuple[Field, ColumnPair]]) -> None:
        self.fields = fields

    def measure(self, pairs: Indices) -> dict[str, Floats]:
        """The summed worth of the fields that speak for each pair, and of those against it."""
        agreement, disagreement, expected, worst = np.zeros((4, len(pairs)), np.float32)
        for field, columns in self.fields:
            found, level = columns.levels(pairs)
            worth = field.worth[level]
            agreement[found] += np.maximum(worth, 0)
            disagreement[found] -= np.minimum(worth, 0)
            expected[found] += field.information
            worst[found] = np.maximum(worst[found], -worth)
        return {
            "agreement": np.sqrt(agreement),
            "disagreement": np.sqrt(disagreement),
            "balance": np.arcsinh((agreement - disagreement) / 4),
            "worst disagreement": worst,
            "typicality": np.minimum((agreement - disagreement) / (expected + 1), 2),
        }

    def contradict(self, pairs: Indices) -> NDArray[np.bool_]:
        """Which pairs several fields speak against, and outweigh those that speak for them."""
        against, balance = np.zeros((2, len(pairs)))
        for field, columns in self.fields:
            found, level = columns.levels(pairs)
            against[found] += field.worth[level] < 0
            balance[found] += field.worth[level]
        return (against > 1) & (balance < 0)

    def buckets(self, side: int) -> csr_array | None:
        """Tokens that find the entities with close numbers. Close texts share words."""
        parts = [
            pair.buckets(side, field.usual_level) * np.float32(field.information**0.5)
            for field, pair in self.fields
            if field.numeric
        ]
        return hstack(parts, format="csr") if parts else None

    def comparison(self, kind: str, buckets: Sequence[csr_array | None]) -> Comparison:
        indexes = [] if buckets[0] is None else [Index((buckets[0], buckets[1]))]
        comparison = Comparison(indexes=indexes, objections=[self.contradict])
        comparison.add_all(kind, self.measure)
        return comparison


class Fields:
    """Finds the fields of two graphs, and applies them."""

    def __init__(self, corpus: Corpus, attributes: Sequence[list[str]]) -> None:
        self._attributes = attributes
        self._numbers = [{name: i for i, name in enumerate(names)} for names in attributes]
        self._characters, self._texts = Characters.fit(corpus.texts.texts, sizes=(3,))
        self._tables = [Table(side, self._texts) for side in corpus.sides]

    def compare(self, kind: str, fields: list[Field]) -> Comparison:
        applied = self._apply(fields)
        buckets = [applied.buckets(side) for side in (0, 1)]

        def extension(batch: Batch) -> Comparison:
            side, further = batch.side, []
            table = Table(batch.content, self._characters(batch.content.texts.texts))
            for field, pair in applied.fields:
                attribute = self._numbers[side][field.right if side else field.left]
                further.append((field, pair.having(side, table.column(attribute, field.numeric))))
            own = AppliedFields(further)
            return own.comparison(kind, batch.beside(own.buckets(side), buckets))

        return applied.comparison(kind, buckets) + Comparison(extensions=[extension])

    def _apply(self, fields: list[Field]) -> AppliedFields:
        """The fields whose attributes these graphs have."""
        left, right = self._numbers
        applied = []
        for field in fields:
            if field.left in left and field.right in right:
                columns = self._columns(left[field.left], right[field.right], field.numeric)
                line = (field.slope, field.offset) if field.numeric else None
                applied.append((field, ColumnPair(*columns, line)))
        return AppliedFields(applied)

    def learn(self, links: Indices) -> list[Field]:
        """The fields, as the links show them that are not impostors.

        Errors in different fields are independent, so a link that disagrees on several and agrees
        on none is a wrong link, and must not teach that disagreeing is usual.
        """
        rng = np.random.default_rng(0)
        links = rng.permutation(links)[:_MAX_LINKS]
        fields = self._choose(links, rng)
        if not (impostors := self._apply(fields).contradict(links)).any():
            return fields
        left, right = self._numbers
        refitted = (
            self._fit(left[field.left], right[field.right], field.numeric, links[~impostors], rng)
            for field in fields
        )
        return [field for field in refitted if field.support >= _MIN_LINKS]

    def _choose(self, links: Indices, rng: np.random.Generator) -> list[Field]:
        """Take the most informative fields first, until each attribute is used."""
        fields = [self._fit(*found, links, rng) for found in self._screen(links)]
        fields.sort(key=lambda field: -field.information * np.log(field.support + 1))
        chosen: list[Field] = []
        used: tuple[set[str], set[str]] = set(), set()
        for field in fields:
            fresh = (field.left not in used[0]) + (field.right not in used[1])
            # A few links seem informative by luck, and a used attribute repeats what is known.
            needed = _MIN_INFORMATION * (1 if fresh == 2 else 3)
            if fresh and field.information > needed + _MIN_LINKS / max(field.support, 1):
                chosen.append(field)
                used[0].add(field.left)
                used[1].add(field.right)
        return chosen[:_MAX_FIELDS]

    def _columns(self, a: int, b: int, numeric: bool) -> tuple[Column, Column]:
        return self._tables[0].column(a, numeric), self._tables[1].column(b, numeric)

    def _screen(self, links: Indices) -> Iterator[tuple[int, int, bool]]:
        """The pairs of attributes whose values go together on the links, and whether as numbers."""
        left, right = self._tables
        rows = [_commonest(table, links[:, side]) for side, table in enumerate(self._tables)]
        columns = left.values.take(rows[0]), right.values.take(rows[1])
        cost = np.cumsum(columns[0].counts[links[:, 0]] * columns[1].counts[links[:, 1]])
        links = links[: max(np.searchsorted(cost, _MAX_COMPARISONS), 4 * _MIN_LINKS)]
        _, i, j = join(*columns, links)
        i, j = rows[0][i], rows[1][j]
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
        texts = np.column_stack([left.values.code[i], right.values.code[j]])[~numeric]
        cosine[~numeric] = pair_dots(self._texts, self._texts, texts)
        likeness = np.where(keys & 1, correlation**3, mean(cosine))
        promising = (support >= _MIN_LINKS) & (likeness > _MIN_LIKENESS)
        promise = (likeness * np.log(support))[promising]
        for key in keys[promising][np.argsort(-promise, kind="stable")[:_MAX_SCREENED]].tolist():
            yield key >> 32, key >> 1 & 0x7FFFFFFF, bool(key & 1)

    def _fit(
        self, a: int, b: int, numeric: bool, links: Indices, rng: np.random.Generator
    ) -> Field:
        (left, right), line = self._columns(a, b, numeric), (1.0, 0.0)
        if numeric:
            _, i, j = join(left, right, links)
            line = _conversion(left.number[i], right.number[j])
        columns = ColumnPair(left, right, line if numeric else None)
        _, linked = columns.levels(links)
        draws = [rng.choice(column.entity, _RANDOM_PAIRS) for column in (left, right)]
        _, random = columns.levels(np.column_stack(draws))

        chance = (np.bincount(random, minlength=LEVELS) + 0.5) / (len(random) + LEVELS / 2)
        among_links = (np.bincount(linked, minlength=LEVELS) + 4 * chance) / (len(linked) + 4)
        # Closer is never worse, which also fills in the levels that few links reach.
        ratio = isotonic_regression(among_links / chance, weights=chance).x
        worth = np.maximum(np.log(ratio), _MIN_WORTH)
        return Field(
            left=self._attributes[0][a],
            right=self._attributes[1][b],
            numeric=numeric,
            slope=line[0],
            offset=line[1],
            worth=worth,
            information=float(among_links @ worth),
            usual_level=float(np.quantile(linked, _MISSED)) if len(linked) else 0.0,
            support=len(linked),
        )


def _commonest(table: Table, entities: Indices) -> Indices:
    """The positions of these entities' values, or of a wide entity's commonest ones."""
    rows = np.flatnonzero(np.isin(table.values.entity, entities))
    entity, attribute = table.values.entity[rows], table.attribute[rows]
    order, _ = row_order([entity, table.sizes.max(initial=0) - table.sizes[attribute]])
    place = np.arange(len(rows)) - np.searchsorted(entity, entity)
    return np.sort(rows[order[place < _MAX_SCREENED_VALUES]])


def _conversion(left: Floats, right: Floats) -> tuple[float, float]:
    """The factor, or else the line, that takes most of the left numbers nearest to the right."""
    lines = [(1.0, 0.0)]
    if not len(left):
        return lines[0]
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
