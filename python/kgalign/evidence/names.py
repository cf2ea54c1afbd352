"""Evidence from names. Of two entities' many names, the closest two are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.chance import Chance, Surroundings
from kgalign.evidence.codes import Coded, Codes, compare_codes, in_names
from kgalign.evidence.corpus import Content, Corpus
from kgalign.evidence.memo import remembered
from kgalign.evidence.name_table import NameTable
from kgalign.features.numbering import Numbering, hashes
from kgalign.features.numerals import numerals, series
from kgalign.features.sparse import (
    indicator,
    product,
    row_of_entries,
    row_sums,
    scale_columns,
    shares_of_rows,
    unit_rows,
    with_values,
)
from kgalign.features.text import rarity, word_counts
from kgalign.graph import SIDES, Floats, Indices
from kgalign.ops.sparse import pair_dots, shortened

KIND = "names"
_PRIOR_LINKS = 2  # a word is taken to be dropped as often as any other, until links show otherwise
_WHOLE = 0.999  # a share that only rounding keeps from 1


@dataclass(frozen=True)
class _Named:
    """One side. Unless they say otherwise, its arrays have the rows of its table."""

    table: NameTable
    code: Indices
    """Of the text, or -1."""
    length: Floats
    namesakes: Floats
    has_characters: csr_array
    has_words: csr_array
    weights: csr_array
    """The rarity of each word."""
    weight: Floats
    unit_words: csr_array
    fragments: csr_array
    """Of its words, in shares by their rarity."""
    rarest: csr_array
    """The fragments of its rarest word."""
    numerals: csr_array
    series: NDArray[np.uint64]
    entity_words: csr_array
    coded: Coded
    surroundings: Surroundings
    """These three have a row for each entity."""


class NameEvidence(Evidence):
    def __init__(self, corpus: Corpus) -> None:
        contents, self._codes = corpus.sides, Codes(corpus, in_names)
        names, sizes = [side.names for side in contents], [side.size for side in contents]
        self._characters, tables = NameTable.fit(names, sizes)
        self._rarity = rarity(*(side.texts.by_word_code(_words(side)) for side in contents))
        counted = [word_counts(numerals(table.text)) for table in tables]
        self._numerals = Numbering(np.unique(np.append(*(hashes(own) for _, own in counted))))
        self._holders = [np.bincount(s.name_codes, minlength=s.texts.width) for s in contents]
        left, right = (table.characters[table.main] for table in tables)
        self._chance = Chance(left, right, corpus.sources)
        namesakes = [_namesakes(side, corpus) for side in contents]
        parts = contents, tables, counted, namesakes, self._chance.sides
        self._sides = list(map(self._describe, *parts))
        self._static = remembered(self._between(*self._sides))

    def compare(self, belief: Belief, state: State) -> Comparison:
        dropping = [_Dropping(self._sides, side, belief.sure) for side in (0, 1)]

        def extension(batch: Batch) -> Comparison:
            own = self._further(batch)
            sides = batch.beside(own, self._sides)
            costs = batch.beside(dropping[batch.side].further(own), [d.costs for d in dropping])
            return self._between(*sides) + _dropped(sides, costs)

        learnt = _dropped(self._sides, [own.costs for own in dropping])
        return self._static + learnt + Comparison(extensions=[extension])

    def _further(self, batch: Batch) -> _Named:
        content = batch.content
        table = NameTable.further(content.names, content.size, self._characters)
        namesakes = np.maximum(self._holders[batch.side][content.name_codes], 1)
        around = self._chance.further(table.characters[table.main], batch.side)
        return self._describe(content, table, word_counts(numerals(table.text)), namesakes, around)

    def _describe(
        self,
        content: Content,
        table: NameTable,
        counted: tuple[csr_array, pa.StringArray],
        namesakes: Indices,
        surroundings: Surroundings,
    ) -> _Named:
        texts, (marks, spelt) = content.texts, counted
        own = scale_columns(indicator(_words(content)), self._rarity[texts.word_codes])
        weights = texts.by_word_code(own)
        columns = self._numerals(hashes(spelt)).astype(np.int32)[marks.indices]
        cells = np.ones(marks.nnz, np.float32), columns, marks.indptr
        return _Named(
            table=table,
            code=np.append(content.name_codes, -1),
            length=np.log1p(pc.utf8_length(table.text).to_numpy()).astype(np.float32),
            namesakes=np.log(np.append(namesakes, 1)),
            has_characters=indicator(table.characters),
            has_words=indicator(weights),
            weights=weights,
            weight=np.maximum(row_sums(weights), 1e-6),
            unit_words=unit_rows(weights),
            fragments=product(shares_of_rows(own), texts.word_fragments),
            rarest=product(indicator(shortened(own, 1)), texts.word_fragments),
            numerals=csr_array(cells, shape=(len(table.text), self._numerals.width)),
            series=hashes(series(table.text)),
            entity_words=indicator(content.words),
            coded=self._codes(content),
            surroundings=surroundings,
        )

    def _between(self, left: _Named, right: _Named) -> Comparison:
        def objection(pairs: Indices) -> NDArray[np.bool_]:
            return _compare_numerals(left, right, left.table.closest(right.table, pairs))[2]

        owners = left.table.owners, right.table.owners
        vectors = (
            (left.table.characters, right.table.characters),
            (left.unit_words, right.unit_words),
        )
        comparison = Comparison([], [Index(own, owners) for own in vectors], [], [objection])
        comparison.add_all(KIND, partial(self._measure, left, right))
        return comparison

    def _measure(self, left: _Named, right: _Named, pairs: Indices) -> dict[str, Floats]:
        rows = left.table.closest(right.table, pairs)
        x, y = rows.T
        named = (left.code[x] >= 0) & (right.code[y] >= 0)
        shared = pair_dots(left.weights, right.has_words, rows)
        own = left.weight[x], right.weight[y]
        numerals, unshared, in_series = _compare_numerals(left, right, rows)
        contained = (
            pair_dots(left.table.energy, right.has_characters, rows),
            pair_dots(left.has_characters, right.table.energy, rows),
        )
        cosine = pair_dots(left.table.characters, right.table.characters, rows)
        found = partial(_found, (left.coded.fragments, right.coded.fragments), rows, pairs)
        measured = {
            "both named": named,
            "equal": left.code[x] == right.code[y],
            "same words": shared > _WHOLE * np.maximum(*own),
            "all words of one": shared > _WHOLE * np.minimum(*own),
            "words": pair_dots(left.unit_words, right.unit_words, rows),
            "shared words": np.log1p(shared),
            **both_ends("share of words", shared / own[0], shared / own[1]),
            **both_ends("other words", *(np.log1p(np.maximum(w - shared, 0)) for w in own)),
            **both_ends("share of characters", *contained),
            "shared numerals": np.log1p(numerals),
            **both_ends("other numerals", *(np.minimum(count, 2) for count in unshared)),
            "other in series": in_series,
            **both_ends("length", left.length[x], right.length[y]),
            **both_ends("namesakes", left.namesakes[x], right.namesakes[y]),
            **both_ends("share found", *found(left.fragments, right.fragments)),
            **both_ends("rarest word found", *found(left.rarest, right.rarest)),
            **self._chance("characters", cosine, pairs, (left.surroundings, right.surroundings)),
            **compare_codes(left.coded, right.coded, pairs),
        }
        return {name: values * named for name, values in measured.items()}


class _Dropping:
    """How surprising it is if the partner lacks a word of this side's names, as the links show.

    One source may leave out `Inc` or `muscle` freely, but never `left`.
    """

    def __init__(self, sides: Sequence[_Named], side: int, links: Indices) -> None:
        words, other = sides[side].has_words, sides[1 - side]
        rows = sides[0].table.closest(sides[1].table, links)
        partner = np.full(words.shape[0], -1)
        partner[rows[:, side]] = np.where(other.code[rows[:, 1 - side]] < 0, -1, links[:, 1 - side])
        word, partner = words.indices, partner[row_of_entries(words)]
        linked, dropped = partner >= 0, np.zeros(words.nnz)
        if linked.any():
            dropped[linked] = 1 - other.entity_words[partner[linked], word[linked]]
        self._usual = (dropped.sum() + 1) / (linked.sum() + 2)
        self._counts = [np.bincount(word, own, words.shape[1]) for own in (dropped, linked)]
        self.costs = self._costs(words, dropped, linked)
        """[names, words], without each name's own link, and the rows' sums."""

    def further(self, records: _Named) -> tuple[csr_array, Floats]:
        return self._costs(records.has_words, 0, 0)

    def _costs(self, words: csr_array, dropped: Any, linked: Any) -> tuple[csr_array, Floats]:
        times = self._counts[0][words.indices] - dropped + _PRIOR_LINKS * self._usual
        chances = self._counts[1][words.indices] - linked + _PRIOR_LINKS
        costs = with_values(words, -np.log(times / chances))
        return costs, row_sums(costs)


def _dropped(sides: Sequence[_Named], costs: Sequence[tuple[csr_array, Floats]]) -> Comparison:
    def measure(pairs: Indices) -> dict[str, Floats]:
        left, right = sides
        rows = left.table.closest(right.table, pairs)
        found = _found((left.entity_words, right.entity_words), rows, pairs, *(c for c, _ in costs))
        named = (left.code[rows[:, 0]] >= 0) & (right.code[rows[:, 1]] >= 0)
        return {
            f"{side} words dropped": np.log1p(np.maximum(totals[ends] - kept, 0)) * named
            for side, ends, kept, (_, totals) in zip(SIDES, rows.T, found, costs, strict=True)
        }

    comparison = Comparison()
    comparison.add_all(KIND, measure)
    return comparison


def _compare_numerals(
    left: _Named, right: _Named, rows: Indices
) -> tuple[Floats, list[Floats], NDArray[np.bool_]]:
    """How many two names share, how many others each has, and whether they differ only in that."""
    shared, unshared = pair_dots(left.numerals, right.numerals, rows), []
    for side, ends in zip((left, right), rows.T, strict=True):
        unshared.append(side.numerals.indptr[ends + 1] - side.numerals.indptr[ends] - shared)
    one_series = left.series[rows[:, 0]] == right.series[rows[:, 1]]
    return shared, unshared, one_series & (np.minimum(*unshared) > 0)


def _found(
    entities: Sequence[csr_array], rows: Indices, pairs: Indices, left: csr_array, right: csr_array
) -> tuple[Floats, Floats]:
    """The dot of each end's name with the other end as a whole."""
    return (
        pair_dots(left, entities[1], np.column_stack([rows[:, 0], pairs[:, 1]])),
        pair_dots(entities[0], right, np.column_stack([pairs[:, 0], rows[:, 1]])),
    )


def _words(content: Content) -> csr_array:
    """[names, words], with the null's empty row."""
    words = content.texts.word_counts[content.name_rows]
    cells = words.data, words.indices, np.append(words.indptr, words.indptr[-1:])
    return csr_array(cells, shape=(words.shape[0] + 1, words.shape[1]))


def _namesakes(content: Content, corpus: Corpus) -> Indices:
    """For each of a side's names, how many entities of its source have it."""
    code = content.name_codes
    if corpus.sources:
        keys = corpus.sources.of_entity[content.names.entity] << 32 | code
        code = np.unique(keys, return_inverse=True)[1]
    return np.bincount(code)[code]
