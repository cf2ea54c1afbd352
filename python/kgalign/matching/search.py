"""Candidate search: each entity's nearest entities on the other side, in bounded time."""

import numpy as np
from scipy.sparse import csr_array

from kgalign import search
from kgalign.features.sparse import row_of_entries
from kgalign.matching.base import Indices
from kgalign.matching.products import Vectors, shortened, top_product

# A sparse query costs at most the product of these two, however common its tokens are.
_TOKENS_A_QUERY = 24
_ENTITIES_A_TOKEN = 128


def nearest(
    queries: Vectors, keys: Vectors, query_rows: Indices, key_rows: Indices, k: int
) -> Indices:
    """Up to k pairs (query, key) for each of `query_rows`: its largest dots among `key_rows`."""
    if not len(query_rows) or not len(key_rows):
        return np.empty((0, 2), np.int64)
    if isinstance(queries, csr_array):
        postings = shortened(keys[key_rows].T.tocsr(), _ENTITIES_A_TOKEN)
        asking = queries[query_rows]
        asking.data[np.diff(postings.indptr)[asking.indices] == 0] = 0
        asking.eliminate_zeros()
        found = top_product(shortened(asking, _TOKENS_A_QUERY), postings, k)
        return np.column_stack([query_rows[row_of_entries(found)], key_rows[found.indices]])
    k = min(k, len(key_rows))
    dots, index = search.nearest(queries[query_rows], keys[key_rows], k)
    pairs = np.column_stack([query_rows.repeat(k), key_rows[index.cpu().numpy().ravel()]])
    return pairs[dots.cpu().numpy().ravel() > 0]
