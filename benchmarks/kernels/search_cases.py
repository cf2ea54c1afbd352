"""Exact top-k and ranks by dot product."""

import os
from functools import partial

import torch
import torch.nn.functional as F
from cases import OURS, Case, Contenders, installed
from torch import Tensor

from kgalign import ops


def vectors(kind: str, queries: int, keys: int, dim: int, device: str) -> list[Tensor]:
    rows = torch.randn(queries + keys, dim, device=device)
    if kind.endswith(("cluster", "clusters")):  # cosines of 0.998 inside each
        centres = torch.randn(int(kind.split()[0]), dim, device=device)
        rows = centres[torch.randint(len(centres), (len(rows),))] + 0.045 * rows
    elif kind == "duplicated":  # about 50 copies of each key
        rows[queries:] = rows[queries + torch.randint(keys // 50, (keys,))]
    return [part.clone() for part in F.normalize(rows).split([queries, keys])]


def chunk_sizes(queries: Tensor, keys: Tensor) -> list[int]:
    scores = (2**26, 2**30) if queries.is_cuda else (2**21, 2**23)
    return sorted({min(len(queries), max(128, size // len(keys))) for size in scores})


def build_topk(kind: str, shape: tuple[int, int, int], k: int, device: str) -> Contenders:
    queries, keys = vectors(kind, *shape, device)

    def chunked(size: int) -> object:
        return [(chunk @ keys.T).topk(k) for chunk in queries.split(size)]

    contenders: Contenders = {OURS: lambda: ops.topk_similarity(queries, keys, k)}
    for size in chunk_sizes(queries, keys):
        contenders[f"torch, {size} rows"] = partial(chunked, size)
    if device == "cpu" and installed("faiss"):
        # FAISS brings an OpenBLAS that takes newer processors for old ones, and runs 3x slower.
        if torch.backends.cpu.get_cpu_capability() == "AVX512":
            os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
        import faiss

        faiss.cvar.distance_compute_blas_query_bs = 2048
        faiss.cvar.distance_compute_blas_database_bs = 512
        parts, rows = [part.numpy() for part in queries.split(12_500)], keys.numpy()
        contenders["FAISS"] = lambda: [
            faiss.knn(part, rows, k, faiss.METRIC_INNER_PRODUCT) for part in parts
        ]
    return contenders


def build_rank(kind: str, shape: tuple[int, int, int], device: str) -> Contenders:
    queries, keys = vectors(kind, *shape, device)
    targets = torch.randint(len(keys), (len(queries),), device=device)

    def count(chunk: Tensor, wanted: Tensor) -> Tensor:
        scores = chunk @ keys.T
        return scores.ge_(scores.gather(1, wanted[:, None])).sum(1)

    def chunked(size: int) -> object:
        return list(map(count, queries.split(size), targets.split(size)))

    peers = {f"torch, {size} rows": partial(chunked, size) for size in chunk_sizes(queries, keys)}
    return {OURS: lambda: ops.rank_of(queries, keys, targets), **peers}


def case(queries: int, keys: int, dim: int, k: int | None, kind: str = "") -> Case:
    shape = (queries, keys, dim)
    size = ", ".join(filter(None, [f"{queries:,} x {keys:,}", f"d={dim}", kind]))
    work = {"flops": 2 * queries * keys * dim, "bytes": 4 * (queries + keys) * dim}
    if k is None:
        return Case("rank", size, partial(build_rank, kind, shape), **work)
    return Case(f"top-{k}", size, partial(build_topk, kind, shape, k), **work)


HEADLINE = [
    case(10_500, 10_500, 100, 10),
    case(10_500, 10_500, 600, 10),
    case(100_000, 100_000, 100, 10),
    case(10_500, 10_500, 100, 10, "1 cluster"),
    case(10_500, 10_500, 100, 10, "4 clusters"),
    case(10_500, 10_500, 100, None),
]
GRID = [
    case(1, 3000, 50, 1),
    case(1, 150_000, 17, 30),
    case(1, 20_000, 768, 1000),
    case(5, 80_000, 96, 10),
    case(14, 30_000, 384, 100),
    case(60, 25_000, 1024, 3),
    case(400, 60_000, 40, 500),
    case(5000, 9000, 17, 1),
    case(1500, 12_000, 512, 1000),
    case(1200, 5000, 1024, 64),
    case(100_000, 1000, 24, 5),
    case(100_000, 25, 200, 20),
    case(2500, 11_000, 768, 10, "3 clusters"),
    case(4000, 11_000, 64, 50, "100 clusters"),
    case(2500, 11_000, 256, 300, "duplicated"),
    case(1, 100_000, 300, None),
    case(14, 30_000, 384, None),
    case(5000, 9000, 17, None),
    case(1200, 5000, 1024, None, "3 clusters"),
    case(2500, 11_000, 256, None, "duplicated"),
]
