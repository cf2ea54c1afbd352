"""Exact nearest neighbours and ranks, without the queries x keys matrix."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks, native

METRICS = ("dot", "cosine", "l2", "csls")
_REFERENCE_SCORES = 1 << 24  # held at once by the references


def topk_similarity(
    queries: Tensor,
    keys: Tensor,
    k: int,
    metric: str = "dot",
    *,
    key_bias: Tensor | None = None,
    csls_k: int = 10,
) -> tuple[Tensor, Tensor]:
    """Each query's ``k`` best keys: float32 scores and indices, both [queries, k], best first.

    Higher is always better, so "l2" scores minus the distance. "csls" is twice the cosine, less
    each side's mean cosine with its ``csls_k`` nearest on the other side. ``key_bias`` adds a
    value a key to the score. Among equal scores the lower index comes first.

    >>> topk_similarity(torch.tensor([[1.0, 3.0, 2.0]]), torch.eye(3), k=2)
    (tensor([[3., 2.]]), tensor([[1, 2]]))
    """
    _check(queries, keys, metric, key_bias, csls_k)
    if not 0 <= k <= keys.shape[0]:
        raise ValueError(f"k must be from 0 to the number of keys ({keys.shape[0]}), not {k}")
    queries, keys, bias = _prepare(queries, keys, metric, key_bias, csls_k)
    search = _topk if native.serves(queries) else topk_similarity_reference
    scores, index = search(queries, keys, bias, metric == "l2", k)
    if metric == "csls":
        scores = 2 * scores - _neighbourhood(queries, keys, csls_k)[:, None]
    return scores, index


def rank_of(
    queries: Tensor,
    keys: Tensor,
    targets: Tensor,
    metric: str = "dot",
    *,
    key_bias: Tensor | None = None,
    csls_k: int = 10,
) -> Tensor:
    """Where ``keys[targets[i]]`` ranks for query i, from 1. A tie counts against the target.

    The metrics are those of ``topk_similarity``.

    >>> rank_of(torch.tensor([[1.0, 3.0, 1.0]]), torch.eye(3), torch.tensor([0]))
    tensor([3])
    """
    _check(queries, keys, metric, key_bias, csls_k)
    checks.tensor("targets", targets, (queries.shape[0],), checks.INTEGERS, queries)
    if queries.shape[0] and not keys.shape[0]:
        raise IndexError("every target is out of range, since there are no keys")
    queries, keys, bias = _prepare(queries, keys, metric, key_bias, csls_k)
    rank = _rank if native.serves(queries) else rank_of_reference
    return rank(queries, keys, bias, metric == "l2", targets.long().contiguous())


def topk_similarity_reference(
    queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool, k: int
) -> tuple[Tensor, Tensor]:
    """Unlike the kernels, this leaves the order of equal scores to torch."""
    best = [scores.topk(k) for _, scores in _score_blocks(queries, keys, bias, l2)]
    return torch.cat([block.values for block in best]), torch.cat([block.indices for block in best])


def rank_of_reference(
    queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool, targets: Tensor
) -> Tensor:
    checks.indices("target", targets, len(keys))
    return torch.cat(
        [
            len(keys) - (scores < scores.gather(1, targets[rows, None])).sum(1)
            for rows, scores in _score_blocks(queries, keys, bias, l2)
        ]
    )


def _score_blocks(
    queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool
) -> Iterator[tuple[slice, Tensor]]:
    dtype = torch.promote_types(queries.dtype, torch.float32)
    queries, keys = queries.to(dtype), keys.to(dtype)
    size = max(1, _REFERENCE_SCORES // max(1, len(keys)))
    for start in range(0, max(1, len(queries)), size):
        rows = slice(start, start + size)
        with torch.autocast(queries.device.type, enabled=False):
            if l2:
                exactly = "donot_use_mm_for_euclid_dist"
                scores = -torch.cdist(queries[rows], keys, compute_mode=exactly)
            else:
                scores = queries[rows] @ keys.T
        yield rows, scores if bias is None else scores + bias


def _check(queries: Tensor, keys: Tensor, metric: str, bias: Tensor | None, csls_k: int) -> None:
    checks.table("queries", queries)
    checks.table("keys", keys, queries)
    checks.choice("metric", metric, METRICS)
    if csls_k < 1:
        raise ValueError(f"csls_k must be at least 1, not {csls_k}")
    if bias is not None:
        checks.tensor("key_bias", bias, (keys.shape[0],), beside=keys)
        if metric == "l2":
            raise ValueError("key_bias can't be combined with metric='l2'")


def _prepare(
    queries: Tensor, keys: Tensor, metric: str, bias: Tensor | None, csls_k: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Reduce every metric to a distance or a biased dot product."""
    if queries.requires_grad or keys.requires_grad or (bias is not None and bias.requires_grad):
        queries, keys = queries.detach(), keys.detach()
        bias = None if bias is None else bias.detach()
    if metric in ("cosine", "csls"):
        queries, keys = _unit(queries), _unit(keys)
    queries, keys = native.readable(queries, keys)
    if metric == "csls":
        bias = ((0 if bias is None else bias) - _neighbourhood(keys, queries, csls_k)) / 2
    return queries, keys, None if bias is None else bias.float().contiguous()


def _unit(vectors: Tensor) -> Tensor:
    """The largest value is divided out first, as its square may be outside float32."""
    largest = torch.linalg.vector_norm(vectors, torch.inf, 1, keepdim=True, dtype=torch.float32)
    scaled = vectors / largest.clamp_min(torch.finfo(torch.float32).tiny)
    return F.normalize(scaled, out=scaled)


def _neighbourhood(queries: Tensor, keys: Tensor, k: int) -> Tensor:
    return topk_similarity(queries, keys, min(k, keys.shape[0]))[0].mean(1)


def _call(
    kernel: str, queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool, **fields: Any
) -> None:
    sizes = {"num_queries": queries.shape[0], "num_keys": keys.shape[0], "dim": keys.shape[1]}
    native.call(kernel, queries, **sizes, queries=queries, keys=keys, bias=bias, l2=l2, **fields)


def _topk_outputs(queries: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    shape = (queries.shape[0], rest[-1])
    return queries.new_empty(shape, dtype=torch.float32), queries.new_empty(shape, dtype=torch.long)


@native.define(
    "topk(Tensor queries, Tensor keys, Tensor? bias, bool l2, SymInt k) -> (Tensor, Tensor)",
    _topk_outputs,
)
def _topk(
    queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool, k: int
) -> tuple[Tensor, Tensor]:
    shape = (queries.shape[0], k)
    scores, index = (native.empty(shape, queries, dtype) for dtype in (torch.float32, torch.long))
    if index.numel():
        _call("topk", queries, keys, bias, l2, k=k, scores=scores, index=index)
    return scores, index


@native.define(
    "rank_of(Tensor queries, Tensor keys, Tensor? bias, bool l2, Tensor targets) -> Tensor",
    lambda *arguments: torch.empty_like(arguments[-1]),
)
def _rank(queries: Tensor, keys: Tensor, bias: Tensor | None, l2: bool, targets: Tensor) -> Tensor:
    ranks = torch.empty_like(targets)
    if targets.numel():
        _call("rank_of", queries, keys, bias, l2, targets=targets, ranks=ranks)
    return ranks
