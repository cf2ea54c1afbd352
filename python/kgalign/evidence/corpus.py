"""Both graphs' names and values, in one vocabulary, for the evidence that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.features.names import Names, all_names
from kgalign.features.reading import read_values
from kgalign.features.sparse import count_matrix, indicator, product
from kgalign.features.texts import Texts
from kgalign.features.values import Habits, Values, parse_values
from kgalign.graph import Indices, KnowledgeGraph, Task, positions
from kgalign.io.terms import mask

_FEW_REPEATS = 8  # one in so many, as typing errors would give
_FEW_MEETINGS = 2  # with the next key, which any two columns may have by luck
_MIN_SERIAL = 10  # fewer numbers in a row are grades or counts


@dataclass(frozen=True)
class Content:
    """The names and values of one graph's entities, or of further records."""

    size: int
    values: Values
    names: Names
    texts: Texts
    value_rows: Indices
    name_rows: Indices
    """Among the `texts`."""
    serial: NDArray[np.bool_]
    """Which attributes hold row numbers or a source's own keys, which any two files agree in."""

    @cached_property
    def value_codes(self) -> Indices:
        return self.texts.codes(self.value_rows)

    @cached_property
    def name_codes(self) -> Indices:
        return self.texts.codes(self.name_rows)

    @cached_property
    def telling(self) -> NDArray[np.bool_]:
        """Which values are not serial."""
        return ~self.serial[self.values.attribute]

    @cached_property
    def main_names(self) -> pa.StringArray:
        """Each entity's, or ''."""
        counts = np.bincount(self.names.entity, minlength=self.size)
        first = pa.array(np.cumsum(counts) - counts, mask=counts == 0)
        return self.names.text.take(first).fill_null("")

    @cached_property
    def held(self) -> csr_array:
        """[entities, texts]: 1 for each of an entity's names and telling values."""
        owners = np.append(self.values.entity[self.telling], self.names.entity)
        rows = np.append(self.value_rows[self.telling], self.name_rows)
        return indicator(count_matrix(owners, rows, (self.size, len(self.texts.texts))))

    @cached_property
    def words(self) -> csr_array:
        """[entities, word codes]: how often each word is in those."""
        return self.texts.by_word_code(self.held @ self.texts.word_counts)

    @cached_property
    def fragments(self) -> csr_array:
        """[entities, fragments]: 1 for each that is anywhere in those."""
        texts = self.texts
        of_words = product(self.held @ texts.word_counts, texts.word_fragments)
        return indicator(product(self.held, texts.text_fragments) + of_words)


class Corpus:
    """Of a `named` task. What is not wanted is empty."""

    def __init__(self, task: Task, values: bool, names: bool) -> None:
        self._wanted, self.sources = (values, names), task.left.sources
        graphs = task.left, task.right
        read = [self._read(task.left)] * 2 if task.pooled else list(map(self._read, graphs))
        self.texts, rows = _encoded(read)
        present = [np.bincount(own, minlength=self.texts.width) > 0 for own in rows[:2]]
        self.sides = []
        for side, (graph, (own, called)) in enumerate(zip(graphs, read, strict=True)):
            serial = self._serial(own, rows[side], present[1 - side], graph.num_attributes)
            parts = own, called, self.texts, rows[side], rows[2 + side], serial
            self.sides.append(Content(graph.num_entities, *parts))

    def further(self, side: int, records: KnowledgeGraph) -> Content:
        """Named records with the attributes of this side, read as its own values were."""
        own = self.sides[side]
        read = self._read(records, own.values.habits)
        texts, (value_rows, name_rows) = _encoded([read], self.texts)
        return Content(records.num_entities, *read, texts, value_rows, name_rows, own.serial)

    @cached_property
    def following(self) -> Indices:
        """For each text that ends in a number, the text that ends in the next number, or -1."""
        vocabulary = self.texts.texts
        parts = pc.extract_regex(vocabulary, r"^(?P<stem>.*?)(?P<number>\d{1,15})$")
        rows = np.flatnonzero(mask(parts.is_valid()))
        stem, digits = parts.take(rows).flatten()
        spelt, after = (
            pc.binary_join_element_wise(stem, pc.add(digits.cast(pa.int64()), n).cast("string"), "")
            for n in (0, 1)
        )
        following = np.full(len(vocabulary), -1)
        following[rows] = np.append(rows, -1)[positions(after, spelt)]
        return following

    def _read(self, graph: KnowledgeGraph, habits: Habits | None = None) -> tuple[Values, Names]:
        values, names = self._wanted
        nothing = pa.array([], pa.string())
        return (
            read_values(graph, names, habits) if values else parse_values(graph.literals[:0]),
            all_names(graph) if names else Names(np.empty(0, np.int64), nothing, nothing),
        )

    def _serial(
        self, values: Values, code: Indices, in_other: NDArray[np.bool_], attributes: int
    ) -> NDArray[np.bool_]:
        """Keys hardly repeat within a graph, and yet the other graph has the next one nearly as
        often as it has the same.
        """
        keys = np.unique(code << 32 | values.attribute)
        text, attribute = keys >> 32, keys & 0xFFFFFFFF
        count = np.bincount(values.attribute, minlength=attributes)
        in_a_row, same, next_one, distinct = (
            np.bincount(attribute, counted, attributes)
            for counted in (
                np.isin(self.following[text] << 32 | attribute, keys),
                in_other[text],
                in_other[self.following[text]],
                None,
            )
        )
        # Dates and amounts meet by chance too, but they repeat as often in their own graph.
        numeric = np.bincount(values.attribute, np.isfinite(values.number), attributes) > count / 2
        repeats = _FEW_REPEATS * (count - distinct)
        unique = repeats < np.where(numeric, next_one, count)
        own_keys = unique & (2 * next_one >= same) & (next_one > _FEW_MEETINGS)
        return ((2 * in_a_row > count) | own_keys) & (count >= _MIN_SERIAL)


def _encoded(
    read: Sequence[tuple[Values, Names]], known: Texts | None = None
) -> tuple[Texts, list[Indices]]:
    """The distinct texts, and the rows among them of each lot of values and then of names."""
    texts = [values.text for values, _ in read] + [names.text for _, names in read]
    encoded = pa.concat_arrays(texts).dictionary_encode()
    ends = np.cumsum([len(part) for part in texts])[:-1]
    rows = encoded.indices.to_numpy().astype(np.int64)
    if known is None:
        return Texts(encoded.dictionary), np.split(rows, ends)
    further, places = known.further(encoded.dictionary)
    return further, np.split(places[rows], ends)
