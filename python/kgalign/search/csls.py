"""CSLS (Conneau et al. 2018), which marks down the entities that are near to everything.

A pair scores 2 cos(x, y) - r(x) - r(y), where an entity's hubness r is its mean cosine to its k
nearest neighbours on the other side. All vectors here have unit length.
"""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from kgalign.search import dense

type Find = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]
"""A search for each query's k nearest keys, such as `dense.nearest` or `ops.topk_similarity`."""


def hubness(queries: Tensor, keys: Tensor, k: int, find: Find) -> Tensor:
    """Each query's mean cosine to its `k` nearest keys. With none it is 0: the plain cosine."""
    k = min(k, len(keys))
    if k == 0 or len(queries) == 0:
        return queries.new_zeros(len(queries))
    return find(queries, keys, k)[0].mean(dim=1)


def score[Numbers: (Tensor, NDArray[Any])](
    cosine: Numbers, query_hubness: Numbers, key_hubness: Numbers
) -> Numbers:
    """The CSLS of pairs."""
    return 2 * cosine - query_hubness - key_hubness


def key_bias(key_hubness: Tensor) -> Tensor:
    """What to add to each key's cosine to rank by CSLS. A query's own hubness changes no order."""
    return -key_hubness / 2


def mutual_neighbours(left: Tensor, right: Tensor, *, k: int, candidates: int) -> Tensor:
    """The [n, 2] pairs that are each other's best match.

    Only each row's nearest `candidates` by cosine are reordered, and its `k` neighbours are among
    them, which takes two searches and not four.
    """
    searches = [
        dense.nearest(queries, keys, min(candidates, len(keys)))
        for queries, keys in ((left, right), (right, left))
    ]
    biases = [key_bias(cosines[:, :k].mean(1)) for cosines, _ in searches]
    best_right, best_left = (
        index.gather(1, (cosines + bias[index]).argmax(1, keepdim=True)).squeeze(1)
        for (cosines, index), bias in zip(searches, reversed(biases), strict=True)
    )
    rows = torch.arange(len(left), device=left.device)
    return torch.stack([rows, best_right], 1)[best_left[best_right] == rows]
