"""The pipeline's nearest neighbours: exact while that is affordable, and split across processes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from kgalign import ops
from kgalign.runtime import distributed

EXACT_LIMIT = 3e13
"""The most multiply-adds that one CPU process spends on an exact search: about 40 s on 2 cores."""
_RECALL_QUERIES = 1000
_BLOCK = 1 << 17
_PROBES = 32
_SAMPLE_A_CELL = 64

_found: ContextVar[list[dict[str, float]] | None] = ContextVar("recalls", default=None)


@contextmanager
def recalls() -> Iterator[list[dict[str, float]]]:
    """Collects a record of each approximate search in the block.

    Its keys are ``queries``, ``keys``, ``k``, ``recall`` (the share of the true k nearest that were
    found) and ``recall_of_nearest``, both measured against exact search on a sample of queries.
    """
    found: list[dict[str, float]] = []
    token = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(token)


def nearest(
    queries: Tensor, keys: Tensor, k: int, key_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """``ops.topk_similarity`` by dot product. Every process must call it with the same inputs."""
    # A zero query ties with every key, so the search can rule none out. One stands for them all.
    is_asked = queries.any(dim=1)
    blank = (~is_asked).nonzero().squeeze(1)
    if len(blank) > 1:
        is_asked[blank[0]] = True
        place = is_asked.cumsum(0) - 1
        place[blank] = place[blank[0]].clone()
        scores, index = nearest(queries[is_asked], keys, k, key_bias)
        return scores[place], index[place]

    own = queries[distributed.share(len(queries))]
    cost = queries.numel() * len(keys) / distributed.world_size()
    exact = not queries.is_cpu or cost <= EXACT_LIMIT
    search = ops.topk_similarity if exact else _through_index
    scores, index = (
        distributed.gather_rows(part, len(queries))
        for part in search(own, keys, k, key_bias=key_bias)
    )
    if not exact and (found := _found.get()) is not None:
        sample = slice(None, None, math.ceil(len(queries) / _RECALL_QUERIES))
        truth = ops.topk_similarity(queries[sample], keys, k, key_bias=key_bias)[1]
        hits = (truth[:, :, None] == index[sample, None]).any(2).float()
        sizes = {"queries": len(queries), "keys": len(keys), "k": k}
        rates = {"recall": hits.mean().item(), "recall_of_nearest": hits[:, 0].mean().item()}
        found.append(sizes | rates)
    return scores, index


def _through_index(
    queries: Tensor, keys: Tensor, k: int, key_bias: Tensor | None
) -> tuple[Tensor, Tensor]:
    """An inverted file of 4-bit codes picks candidates, which are then scored exactly."""
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    rows = _columns(keys, key_bias)
    cells, dim = math.isqrt(len(keys)), rows.shape[1]
    recipe = f"IVF{cells},PQ{dim // 2}x4fs,RFlat"
    index: Any = faiss.index_factory(dim, recipe, faiss.METRIC_INNER_PRODUCT)
    index.k_factor = 4
    faiss.extract_index_ivf(index).nprobe = _PROBES
    index.train(rows[:: max(1, cells // _SAMPLE_A_CELL)].contiguous().numpy())
    index.add(rows.numpy())

    scores, found = torch.empty(len(queries), k), torch.empty(len(queries), k, dtype=torch.int64)
    for parts in zip(*(whole.split(_BLOCK) for whole in (queries, scores, found)), strict=True):
        asking = _columns(parts[0], None if key_bias is None else torch.ones(len(parts[0])))
        index.search(asking.numpy(), k, D=parts[1].numpy(), I=parts[2].numpy())
    short = (found < 0).any(1)  # their cells held fewer than k keys
    scores[short], found[short] = ops.topk_similarity(queries[short], keys, k, key_bias=key_bias)
    return scores, found


def _columns(vectors: Tensor, extra: Tensor | None) -> Tensor:
    """The vectors as float32, with any extra column, padded to an even width."""
    if extra is not None:
        vectors = torch.cat([vectors, extra[:, None]], 1)
    if vectors.shape[1] % 2:
        vectors = torch.nn.functional.pad(vectors, (0, 1))
    return vectors.detach().float().contiguous()
