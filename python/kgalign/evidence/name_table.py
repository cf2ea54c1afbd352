"""A side's names as a table, and which two of a pair's many names are the closest."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kgalign.features.names import Names
from kgalign.features.numbering import hashes
from kgalign.features.sparse import count_matrix, indicator, product, with_values
from kgalign.features.text import Characters
from kgalign.graph import Indices
from kgalign.graph.links import locate
from kgalign.graph.rows import ranges, scrambled
from kgalign.ops.sparse import pair_dots

_MAX_NAMES = 64  # of one entity, among which the closest is sought; any of them may be equal
_NGRAMS = (2, 3)


class NameTable:
    """Rows are names, by entity, and last a null for the nameless."""

    def __init__(self, names: Names, size: int, characters: csr_array) -> None:
        self.owners, self.text = names.entity, _texts(names)
        self.typed = pa.concat_arrays([names.typed, pa.nulls(1, pa.string())])
        self.counts = np.bincount(self.owners, minlength=size)
        self.main = np.where(self.counts, np.cumsum(self.counts) - self.counts, len(self.owners))
        """The row of each entity's main name."""
        self.characters = characters
        """[names, n-grams], as unit vectors."""
        self.energy = with_values(characters, characters.data**2)
        """Their squares, which sum to 1."""

    @classmethod
    def fit(
        cls, names: Sequence[Names], sizes: Sequence[int]
    ) -> tuple[Characters, list["NameTable"]]:
        """A table for each side, and what gives further names their vectors."""
        texts = list(map(_texts, names))
        characters, vectors = Characters.fit(pa.concat_arrays(texts), _NGRAMS)
        parts = vectors[: len(texts[0])], vectors[len(texts[0]) :]
        return characters, list(map(cls, names, sizes, parts))

    @classmethod
    def further(cls, names: Names, size: int, characters: Characters) -> "NameTable":
        return cls(names, size, characters(_texts(names)))

    def closest(self, right: "NameTable", pairs: Indices) -> Indices:
        """[pairs, 2]: the rows to compare, in time that grows as the names' sum and not product."""
        tables = self, right
        rows = np.column_stack([self.main[pairs[:, 0]], right.main[pairs[:, 1]]])
        several = np.flatnonzero(self.counts[pairs[:, 0]] * right.counts[pairs[:, 1]] > 1)
        if not len(several):
            return rows
        pairs, chosen = pairs[several], rows[several]

        def best(side: int, vectors: csr_array, others: csr_array, other: Indices) -> Indices:
            count = np.minimum(tables[side].counts[pairs[:, side]], _MAX_NAMES)
            owner, name = ranges(tables[side].main[pairs[:, side]], count)
            dots = pair_dots(others, vectors, np.column_stack([other[owner], name]))
            starts = np.cumsum(count) - count
            is_best = dots == np.maximum.reduceat(dots, starts)[owner]
            return np.minimum.reduceat(np.where(is_best, name, name.max(initial=0)), starts)

        chosen[:, 0] = best(0, self.energy, right._ngrams, pairs[:, 1])
        for side in (1, 0):
            vectors = tables[side].characters, tables[1 - side].characters
            chosen[:, side] = best(side, *vectors, chosen[:, 1 - side])

        owner, name = ranges(self.main[pairs[:, 0]], self.counts[pairs[:, 0]])
        keys, places = right._by_key
        equal = locate(keys, scrambled(pairs[owner, 1]) ^ self._hashes[name])
        found = np.flatnonzero(equal >= 0)[::-1]  # so that the first of several is the one kept
        chosen[owner[found]] = np.column_stack([name[found], places[equal[found]]])
        rows[several] = chosen
        return rows

    @cached_property
    def _ngrams(self) -> csr_array:
        """[entities, n-grams]: 1 for each that is in any of the entity's names."""
        shape = len(self.main), len(self.text)
        owns = count_matrix(self.owners, np.arange(len(self.owners)), shape)
        return indicator(product(owns, self.characters))

    @cached_property
    def _hashes(self) -> np.ndarray:
        return scrambled(hashes(self.text[:-1]))

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, Indices]:
        """A hash of each name with its entity, sorted, and their rows."""
        order = np.argsort(keys := scrambled(self.owners) ^ self._hashes)
        return keys[order], order


def _texts(names: Names) -> pa.StringArray:
    return pa.concat_arrays([names.text, pa.array([""], pa.string())])
