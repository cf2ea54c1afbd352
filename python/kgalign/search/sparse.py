"""Candidate search: each entity's nearest entities on the other side, in bounded time."""

from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array

from kgalign.graph import Indices, no_links
from kgalign.ops.sparse import Vectors, shortened, take_rows, top_product
from kgalign.search import dense

# A sparse query costs at most the product of these two, however common its tokens are.
_TOKENS_A_QUERY = 24
_ENTITIES_A_TOKEN = 128


class Keys:
    """Vectors to search among, or some of their `rows`. They are indexed at the first search."""

    def __init__(self, vectors: Vectors, rows: Indices | None = None) -> None:
        self.vectors = vectors
        self._rows = np.arange(vectors.shape[0]) if rows is None else rows

    def nearest(self, queries: Vectors, rows: Indices, k: int) -> Indices:
        """Pairs (query, key): for each of these rows, the k keys with the largest dots."""
        if not len(rows) or not (k := min(k, len(self._rows))):
            return no_links()
        if not isinstance(queries, csr_array):
            dots, index = dense.nearest(queries[cast(Any, rows)], self._index, k)
            pairs = np.column_stack([rows.repeat(k), self._rows[index.cpu().numpy().ravel()]])
            return pairs[dots.cpu().numpy().ravel() > 0]
        chosen = take_rows(queries, rows)
        chosen.data[self._unused[chosen.indices]] = 0
        chosen.eliminate_zeros()
        found = top_product(shortened(chosen, _TOKENS_A_QUERY), self._index, k)
        return np.column_stack([rows.repeat(np.diff(found.indptr)), self._rows[found.indices]])

    @cached_property
    def _index(self) -> Vectors:
        """If they are sparse, [tokens, keys]: each token's postings."""
        keys = self.vectors[cast(Any, self._rows)]
        return shortened(keys.T.tocsr(), _ENTITIES_A_TOKEN) if isinstance(keys, csr_array) else keys

    @cached_property
    def _unused(self) -> np.ndarray:
        return np.diff(cast(csr_array, self._index).indptr) == 0
