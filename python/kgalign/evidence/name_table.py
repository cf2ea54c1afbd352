"""Both graphs' names in one table, and which two of a pair's many names are the closest."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kgalign.features.names import Names
from kgalign.features.sparse import count_matrix, indicator, with_values
from kgalign.features.text import ngram_counts, tfidf
from kgalign.graph import Indices
from kgalign.graph.links import locate
from kgalign.graph.rows import ranges
from kgalign.ops.sparse import pair_dots

_MAX_NAMES = 64  # of one entity, among which the closest is sought; any of them may be equal


class NameTable:
    """Rows are names: the left graph's, then the right's, and last a null for the nameless."""

    def __init__(self, names: Sequence[Names], sizes: tuple[int, int]) -> None:
        left, right = names
        split, end = len(left.entity), len(left.entity) + len(right.entity)
        self.spans = slice(0, split), slice(split, end)
        self.owners = left.entity, right.entity
        self.typed = pa.concat_arrays([left.typed, right.typed, pa.nulls(1, pa.string())])
        self.text = pa.concat_arrays([left.text, right.text, pa.array([""])])
        self._counts = [
            np.bincount(own, minlength=size) for own, size in zip(self.owners, sizes, strict=True)
        ]
        self.main = [
            np.where(count > 0, span.start + np.cumsum(count) - count, end)
            for count, span in zip(self._counts, self.spans, strict=True)
        ]
        """The row of each left and each right entity's main name."""

    @cached_property
    def characters(self) -> csr_array:
        """[names, n-grams], as unit vectors."""
        return tfidf(ngram_counts(self.text))

    @cached_property
    def energy(self) -> csr_array:
        """Their squares, which sum to 1."""
        return with_values(self.characters, self.characters.data**2)

    def closest(self, pairs: Indices) -> Indices:
        """[pairs, 2]: the rows to compare, in time that grows as the names' sum and not product."""
        rows = np.column_stack([self.main[0][pairs[:, 0]], self.main[1][pairs[:, 1]]])
        several = np.flatnonzero(self._counts[0][pairs[:, 0]] * self._counts[1][pairs[:, 1]] > 1)
        if not len(several):
            return rows
        pairs, chosen = pairs[several], rows[several]

        def best(side: int, vectors: csr_array, others: csr_array, other: Indices) -> Indices:
            count = np.minimum(self._counts[side][pairs[:, side]], _MAX_NAMES)
            owner, name = ranges(self.main[side][pairs[:, side]], count)
            dots = pair_dots(others, vectors, np.column_stack([other[owner], name]))
            starts = np.cumsum(count) - count
            is_best = dots == np.maximum.reduceat(dots, starts)[owner]
            return np.minimum.reduceat(np.where(is_best, name, name.max(initial=0)), starts)

        chosen[:, 0] = best(0, self.energy, self._right_ngrams, pairs[:, 1])
        for side in (1, 0):
            chosen[:, side] = best(side, self.characters, self.characters, chosen[:, 1 - side])

        owner, name = ranges(self.main[0][pairs[:, 0]], self._counts[0][pairs[:, 0]])
        code, keys, places = self._right_names
        equal = locate(keys, pairs[owner, 1] << 32 | code[name])
        found = np.flatnonzero(equal >= 0)[::-1]  # so that the first of several is the one kept
        chosen[owner[found]] = np.column_stack([name[found], places[equal[found]]])
        rows[several] = chosen
        return rows

    @cached_property
    def _right_ngrams(self) -> csr_array:
        """[right entities, n-grams]: 1 for each that is in any of the entity's names."""
        owners = self.owners[1]
        owns = count_matrix(owners, np.arange(len(owners)), (len(self.main[1]), len(owners)))
        return indicator(owns @ self.characters[self.spans[1]])

    @cached_property
    def _right_names(self) -> tuple[Indices, Indices, Indices]:
        """A number for each row's text, the sorted (right entity, number) keys, and their rows."""
        code = self.text.dictionary_encode().indices.to_numpy().astype(np.int64)
        keys = self.owners[1] << 32 | code[self.spans[1]]
        order = np.argsort(keys)
        return code, keys[order], self.spans[1].start + order
