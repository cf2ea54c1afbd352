"""Both graphs' names and values, in one vocabulary, for the evidence that reads them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from kgalign.features.names import Names, all_names
from kgalign.features.reading import read_values
from kgalign.features.sparse import count_matrix, indicator, shares_of_rows
from kgalign.features.text import bare_ngram_counts, word_counts
from kgalign.features.values import Values, parse_values
from kgalign.graph import Indices, Sources, Task, positions
from kgalign.io.terms import mask

_FRAGMENT = 4  # characters: fewer are found by accident in any long text
_MAX_CHARACTERS = 600  # of one value, that are searched for fragments
_FEW_REPEATS = 8  # one in so many, as typing errors would give
_FEW_MEETINGS = 2  # with the next key, which any two columns may have by luck
_MIN_SERIAL = 10  # fewer numbers in a row are grades or counts


@dataclass(frozen=True)
class Corpus:
    """Each list holds the left graph's part, and then the right's."""

    sizes: tuple[int, int]
    values: list[Values]
    names: list[Names]
    vocabulary: pa.StringArray
    value_codes: list[Indices]
    name_codes: list[Indices]
    sources: Sources | None
    """If both graphs are one pool."""

    @classmethod
    def of(cls, task: Task, values: bool, names: bool) -> "Corpus":
        """The task must be `named`. What is not wanted is empty."""
        graphs, sides = ([task.left], 2) if task.pooled else ([task.left, task.right], 1)
        nothing = np.empty(0, np.int64), pa.array([], pa.string())
        read = [
            read_values(graph, names) if values else parse_values(graph.literals[:0])
            for graph in graphs
        ]
        called = [all_names(graph) if names else Names(*nothing, nothing[1]) for graph in graphs]
        read, called = read * sides, called * sides
        texts = [part.text for part in read] + [part.text for part in called]
        encoded = pa.concat_arrays(texts).dictionary_encode()
        ends = np.cumsum([len(part) for part in texts])[:-1]
        codes = np.split(encoded.indices.to_numpy().astype(np.int64), ends)
        return cls(
            task.sizes, read, called, encoded.dictionary, codes[:2], codes[2:], task.left.sources
        )

    @cached_property
    def following(self) -> Indices:
        """For each text that ends in a number, the text that ends in the next number, or -1."""
        parts = pc.extract_regex(self.vocabulary, r"^(?P<stem>.*?)(?P<number>\d{1,15})$")
        rows = np.flatnonzero(mask(parts.is_valid()))
        stem, digits = parts.take(rows).flatten()
        spelt, after = (
            pc.binary_join_element_wise(stem, pc.add(digits.cast(pa.int64()), n).cast("string"), "")
            for n in (0, 1)
        )
        following = np.full(len(self.vocabulary), -1)
        following[rows] = np.append(rows, -1)[positions(after, spelt)]
        return following

    @cached_property
    def serial(self) -> list[NDArray[np.bool_]]:
        """Which values are row numbers or a source's own keys, which agree between any two files.

        Such keys hardly repeat within a graph, and yet the other graph has the next one nearly as
        often as it has the same.
        """
        found, size = [], len(self.vocabulary) + 1
        present = [np.bincount(code, minlength=size) > 0 for code in self.value_codes]
        for side, (values, code) in enumerate(zip(self.values, self.value_codes, strict=True)):
            keys = np.unique(code << 32 | values.attribute)
            text, attribute, count = keys >> 32, keys & 0xFFFFFFFF, np.bincount(values.attribute)
            in_a_row, same, next_one, distinct = (
                np.bincount(attribute, counted, len(count))
                for counted in (
                    np.isin(self.following[text] << 32 | attribute, keys),
                    present[1 - side][text],
                    present[1 - side][self.following[text]],
                    None,
                )
            )
            # Dates and amounts meet by chance too, but they repeat as often in their own graph.
            numeric = np.bincount(values.attribute, np.isfinite(values.number)) > count / 2
            repeats = count - distinct
            unique = np.where(
                numeric, _FEW_REPEATS * repeats < next_one, _FEW_REPEATS * repeats < count
            )
            own_keys = unique & (2 * next_one >= same) & (next_one > _FEW_MEETINGS)
            serial = ((2 * in_a_row > count) | own_keys) & (count >= _MIN_SERIAL)
            found.append(serial[values.attribute])
        return found

    @cached_property
    def texts(self) -> list[csr_array]:
        """[entities, vocabulary]: 1 for each of an entity's names and values, but serial ones."""
        return [
            indicator(
                count_matrix(
                    np.append(self.values[side].entity[~serial], self.names[side].entity),
                    np.append(self.value_codes[side][~serial], self.name_codes[side]),
                    (self.sizes[side], len(self.vocabulary)),
                )
            )
            for side, serial in enumerate(self.serial)
        ]

    @cached_property
    def words(self) -> tuple[csr_array, pa.StringArray]:
        """[vocabulary, words], and the words."""
        return word_counts(self.vocabulary)

    @cached_property
    def word_fragments(self) -> csr_array:
        """[words, fragments]: each word as equal shares of its fragments."""
        return shares_of_rows(self._fragments[1])

    @cached_property
    def text_fragments(self) -> csr_array:
        """[vocabulary, fragments]: each text with its spaces taken out, likewise."""
        return shares_of_rows(self._fragments[0])

    @cached_property
    def fragments(self) -> list[csr_array]:
        """[entities, fragments]: 1 for each that is anywhere in an entity's names and values.

        A fragment is a run of a few characters, whatever spaces and punctuation stand between
        them, or else a whole word that is shorter. So `WM-3431 W` has all those of `WM3431W`.
        """
        of_texts = self._fragments[0] + self.words[0] @ self._fragments[1]
        return [indicator(texts @ of_texts) for texts in self.texts]

    @cached_property
    def _fragments(self) -> tuple[csr_array, csr_array]:
        words, size = self.words[1], len(self.vocabulary)
        clipped = pc.utf8_slice_codeunits(self.vocabulary, 0, _MAX_CHARACTERS)
        squeezed = pa.concat_arrays([pc.replace_substring(clipped, " ", ""), words])
        runs = bare_ngram_counts(squeezed, (_FRAGMENT,))
        short = np.flatnonzero(np.diff(runs.indptr)[size:] == 0)
        whole = count_matrix(size + short, np.arange(len(short)), (len(squeezed), len(short)))
        both = indicator(hstack([runs, whole], format="csr"))
        return both[:size], both[size:]
