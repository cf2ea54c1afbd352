"""Evidence from names. Of two entities' many names, the closest two are compared."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.belief import Belief
from kgalign.evidence.chance import Chance
from kgalign.evidence.codes import Codes
from kgalign.evidence.corpus import Corpus
from kgalign.evidence.memo import remembered
from kgalign.evidence.name_table import NameTable
from kgalign.features.numerals import numerals, series
from kgalign.features.sparse import (
    indicator,
    row_of_entries,
    row_sums,
    scale_columns,
    shares_of_rows,
    unit_rows,
    with_values,
)
from kgalign.features.text import rarity, word_counts
from kgalign.graph import Floats, Indices
from kgalign.ops.sparse import pair_dots, shortened

KIND = "names"
_PRIOR_LINKS = 2  # a word is taken to be dropped as often as any other, until links show otherwise
_WHOLE = 0.999  # a share that only rounding keeps from 1


class NameEvidence(Evidence):
    """Its arrays have the rows of a `NameTable`."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._table = table = NameTable(corpus.names, corpus.sizes)
        self._code = np.concatenate([*corpus.name_codes, [-1]])
        self._length = np.log1p(pc.utf8_length(table.text).to_numpy()).astype(np.float32)
        self._has_characters = indicator(table.characters)

        words = corpus.words[0]
        words = vstack([words[self._code[:-1]], csr_array((1, words.shape[1]), dtype="f")], "csr")
        self._has_words = indicator(words)
        self._weights = scale_columns(self._has_words, rarity(words))
        self._weight, self._unit_words = row_sums(self._weights), unit_rows(self._weights)
        self._numerals = indicator(word_counts(numerals(table.text))[0])
        self._series = series(table.text).dictionary_encode().indices.to_numpy()
        self._fragments = shares_of_rows(self._weights) @ corpus.word_fragments
        self._rarest = indicator(shortened(self._weights, 1)) @ corpus.word_fragments
        self._entity_words = [indicator(texts @ corpus.words[0]) for texts in corpus.texts]
        self._namesakes = np.log(np.concatenate([*map(_namesakes, (0, 1), [corpus] * 2), [1]]))
        self._chance = Chance(
            table.characters[table.main[0]], table.characters[table.main[1]], corpus.sources
        )
        self._codes = Codes.in_names(corpus)
        static = Comparison(objections=[lambda pairs: self._other_in_series(table.closest(pairs))])
        static.add_all(KIND, self._measure)
        for vectors in (table.characters, self._unit_words):
            sides = vectors[table.spans[0]], vectors[table.spans[1]]
            static.indexes.append(Index(sides, table.owners))
        self._static = remembered(static)

    def _measure(self, pairs: Indices) -> dict[str, Floats]:
        rows = self._table.closest(pairs)
        left, right = rows.T
        named = (self._code[left] >= 0) & (self._code[right] >= 0)
        shared = pair_dots(self._weights, self._has_words, rows)
        own = np.maximum(self._weight[left], 1e-6), np.maximum(self._weight[right], 1e-6)
        numerals, unshared = self._compare_numerals(rows)
        contained = (
            pair_dots(self._table.energy, self._has_characters, rows),
            pair_dots(self._has_characters, self._table.energy, rows),
        )
        measured = {
            "both named": named,
            "equal": self._code[left] == self._code[right],
            "same words": shared > _WHOLE * np.maximum(*own),
            "all words of one": shared > _WHOLE * np.minimum(*own),
            "words": pair_dots(self._unit_words, self._unit_words, rows),
            "shared words": np.log1p(shared),
            **both_ends("share of words", shared / own[0], shared / own[1]),
            **both_ends("other words", *(np.log1p(np.maximum(w - shared, 0)) for w in own)),
            **both_ends("share of characters", *contained),
            "shared numerals": np.log1p(numerals),
            **both_ends("other numerals", *(np.minimum(count, 2) for count in unshared)),
            "other in series": self._other_in_series(rows),
            **both_ends("length", self._length[left], self._length[right]),
            **both_ends("namesakes", self._namesakes[left], self._namesakes[right]),
            **both_ends(
                "share found", *self._found(self._fragments, self._corpus.fragments, rows, pairs)
            ),
            **both_ends(
                "rarest word found", *self._found(self._rarest, self._corpus.fragments, rows, pairs)
            ),
            **self._chance(
                "characters", pair_dots(self._table.characters, self._table.characters, rows), pairs, self._chance.sides
            ),
            **self._codes(pairs),
        }
        return {name: values * named for name, values in measured.items()}

    def _compare_numerals(self, rows: Indices) -> tuple[Floats, list[Floats]]:
        """How many the two names share, and how many others each has."""
        shared = pair_dots(self._numerals, self._numerals, rows)
        return shared, [np.diff(self._numerals.indptr)[ends] - shared for ends in rows.T]

    def _other_in_series(self, rows: Indices) -> NDArray[np.bool_]:
        """Which names differ only in that each has a numeral of its own."""
        _, unshared = self._compare_numerals(rows)
        return (self._series[rows[:, 0]] == self._series[rows[:, 1]]) & (np.minimum(*unshared) > 0)

    @staticmethod
    def _found(
        names: csr_array, entities: list[csr_array], rows: Indices, pairs: Indices
    ) -> tuple[Floats, Floats]:
        """The dot of each end's name with the other end as a whole."""
        return (
            pair_dots(names, entities[1], np.column_stack([rows[:, 0], pairs[:, 1]])),
            pair_dots(entities[0], names, np.column_stack([pairs[:, 0], rows[:, 1]])),
        )

    def compare(self, belief: Belief, state: State) -> Comparison:
        costs = self._dropping_costs(belief.sure)
        totals = row_sums(costs)

        def measure(pairs: Indices) -> dict[str, Floats]:
            rows = self._table.closest(pairs)
            found = self._found(costs, self._entity_words, rows, pairs)
            named = (self._code[rows] >= 0).all(axis=1)
            return {
                f"{side} words dropped": np.log1p(np.maximum(totals[ends] - kept, 0)) * named
                for side, ends, kept in zip(("left", "right"), rows.T, found, strict=True)
            }

        learnt = Comparison()
        learnt.add_all(KIND, measure)
        return self._static + learnt

    def _dropping_costs(self, links: Indices) -> csr_array:
        """[names, words]: how surprising it is if the partner lacks the word, as the links show.

        One source may leave out `Inc` or `muscle` freely, but never `left`. A name's own link is
        not counted.
        """
        words, rows = self._has_words, self._table.closest(links)
        costs = np.zeros(words.nnz, np.float32)
        name_of = row_of_entries(words)
        for side, span in enumerate(self._table.spans):
            partner = np.full(words.shape[0], -1)
            partner[rows[:, side]] = np.where(
                self._code[rows[:, 1 - side]] < 0, -1, links[:, 1 - side]
            )
            cells = slice(words.indptr[span.start], words.indptr[span.stop])
            word, other = words.indices[cells], partner[name_of[cells]]
            linked = other >= 0
            dropped = np.zeros(len(word))
            if linked.any():
                dropped[linked] = 1 - self._entity_words[1 - side][other[linked], word[linked]]
            usual = (dropped.sum() + 1) / (linked.sum() + 2)
            times = np.bincount(word, dropped)[word] - dropped + _PRIOR_LINKS * usual
            costs[cells] = -np.log(
                times / (np.bincount(word, linked)[word] - linked + _PRIOR_LINKS)
            )
        return with_values(words, costs)


def _namesakes(side: int, corpus: Corpus) -> Indices:
    """For each of a side's names, how many entities of its source have it."""
    code = corpus.name_codes[side]
    if corpus.sources:
        keys = corpus.sources.of_entity[corpus.names[side].entity] << 32 | code
        code = np.unique(keys, return_inverse=True)[1]
    return np.bincount(code)[code]
