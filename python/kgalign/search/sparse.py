"""Candidate search: each entity's nearest entities on the other side, in bounded time."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.graph import Indices
from kgalign.ops.sparse import Vectors, shortened, top_product
from kgalign.search import dense

# A sparse query costs at most the product of these two, however common its tokens are.
_TOKENS_A_QUERY = 24
_ENTITIES_A_TOKEN = 128


def nearest(
    queries: Vectors, keys: Vectors, asking: list[tuple[Indices, int]], key_rows: Indices
) -> Indices:
    """Pairs (query, key) with the largest dots among `key_rows`.

    `asking` lists rows of the queries, each lot with how many keys its rows may have.
    """
    parts = [np.empty((0, 2), np.int64)]
    asking = [(rows, min(k, len(key_rows))) for rows, k in asking if len(rows) and len(key_rows)]
    if isinstance(queries, csr_array) and isinstance(keys, csr_array):
        postings = shortened(keys[key_rows].T.tocsr(), _ENTITIES_A_TOKEN)
        for rows, k in asking:
            tokens = queries[rows]
            tokens.data[np.diff(postings.indptr)[tokens.indices] == 0] = 0
            tokens.eliminate_zeros()
            found = top_product(shortened(tokens, _TOKENS_A_QUERY), postings, k)
            parts.append(
                np.column_stack([rows.repeat(np.diff(found.indptr)), key_rows[found.indices]])
            )
    else:
        for rows, k in asking:
            dots, index = dense.nearest(queries[rows], keys[key_rows], k)
            pairs = np.column_stack([rows.repeat(k), key_rows[index.cpu().numpy().ravel()]])
            parts.append(pairs[dots.cpu().numpy().ravel() > 0])
    return np.concatenate(parts)
