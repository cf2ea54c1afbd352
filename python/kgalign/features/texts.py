"""Distinct normalised texts, cut into words and fragments.

A fragment is a run of a few characters, whatever spaces and punctuation stand between them, or else
a whole word that is shorter. So `WM-3431 W` has all those of `WM3431W`.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kgalign.features.numbering import SPARE, Numbering, hashes
from kgalign.features.sparse import count_matrix, indicator, row_of_entries, shares_of_rows
from kgalign.features.text import Ngrams, word_counts
from kgalign.graph import Indices

_FRAGMENT = 4  # characters: fewer are found by accident in any long text
_MAX_CHARACTERS = 600  # of one value, that are searched for fragments


class Texts:
    """Each text and each word has a row of its own here, and a code that all records agree on.

    Further texts take their codes, and their fragments' columns, from the `known` ones.
    """

    def __init__(self, texts: pa.StringArray, known: "Texts | None" = None) -> None:
        self.texts, self._known = texts, known or self
        self.width = len(self._known.texts) + SPARE
        """How many codes there are for texts."""

    def further(self, texts: pa.StringArray) -> tuple["Texts", Indices]:
        """Further distinct texts, and the row that each has there."""
        order = _in_order(self._numbering, texts)
        return Texts(texts.take(order), self), np.argsort(order)

    def codes(self, rows: Indices) -> Indices:
        """Of these texts."""
        return rows if self._known is self else self._codes[rows]

    @property
    def word_counts(self) -> csr_array:
        """[texts, words]"""
        return self._words[0]

    @property
    def words(self) -> pa.StringArray:
        return self._words[1]

    @cached_property
    def word_codes(self) -> Indices:
        if self._known is self:
            return np.arange(len(self.words))
        return self._known._word_numbering(hashes(self.words))

    def by_word_code(self, matrix: csr_array) -> csr_array:
        """A matrix over these words, with their codes as its columns."""
        columns = matrix.indices
        if self._known is not self:
            columns = self.word_codes.astype(columns.dtype)[columns]
        shape = matrix.shape[0], len(self._known.words) + SPARE
        return csr_array((matrix.data, columns, matrix.indptr), shape=shape)

    @cached_property
    def word_fragments(self) -> csr_array:
        """[words, fragments]: each word as equal shares of its fragments."""
        return shares_of_rows(self._fragments[1])

    @cached_property
    def text_fragments(self) -> csr_array:
        """[texts, fragments]: each text with its spaces taken out, likewise."""
        return shares_of_rows(self._fragments[0])

    @cached_property
    def _words(self) -> tuple[csr_array, pa.StringArray]:
        counts, words = word_counts(self.texts)
        if self._known is self:
            return counts, words
        order = _in_order(self._known._word_numbering, words)
        return counts[:, order], words.take(order)

    @cached_property
    def _codes(self) -> Indices:
        return self._known._numbering(hashes(self.texts))

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(hashes(self.texts))

    @cached_property
    def _word_numbering(self) -> Numbering:
        return Numbering(hashes(self.words))

    @cached_property
    def _fragments(self) -> tuple[csr_array, csr_array]:
        clipped = pc.utf8_slice_codeunits(self.texts, 0, _MAX_CHARACTERS)
        squeezed = pa.concat_arrays([pc.replace_substring(clipped, " ", ""), self.words])
        short = np.flatnonzero(pc.utf8_length(self.words).to_numpy() < _FRAGMENT)
        known, size = self._known, len(self.texts)
        if known is self:
            self._ngrams, runs = Ngrams.fit(squeezed, (_FRAGMENT,))
            self._short_words = Numbering(short)
        else:
            runs = known._ngrams(squeezed)
        rows = np.append(row_of_entries(runs), size + short)
        columns = np.append(
            runs.indices, runs.shape[1] + known._short_words(self.word_codes[short])
        )
        shape = len(squeezed), runs.shape[1] + known._short_words.width
        both = indicator(count_matrix(rows, columns, shape))
        return both[:size], both[size:]


def _in_order(numbering: Numbering, texts: pa.StringArray) -> Indices:
    """By their codes, so that a record's ties fall the same way whatever others come with it."""
    return np.argsort(numbering(hashes(texts)), kind="stable")
