"""InfoNCE and Multi-Similarity, forward and backward."""

from functools import partial

import torch
from cases import OURS, Case, Contenders, compiled, leaves, with_backward
from torch import Tensor
from torch.nn.functional import normalize, softplus

from kgalign import ops


def info_nce(a: Tensor, b: Tensor) -> Tensor:
    logits = normalize(a) * 10 @ normalize(b).T
    return torch.nn.functional.cross_entropy(logits, torch.arange(len(a), device=a.device))


def multi_similarity(a: Tensor, b: Tensor) -> Tensor:
    both = normalize(torch.cat([a, b]))
    positive = (both[: len(a)] * both[len(a) :]).sum(1)
    pair = torch.arange(len(both), device=a.device) % len(a)
    logits = (both * 40 @ both.T - 20).masked_fill(pair == pair[:, None], -torch.inf)
    return softplus(2.5 - 5 * positive).mean() / 5 + logits.exp().sum(1).log1p().mean() / 40


def build(name: str, batch: int, dim: int, device: str) -> Contenders:
    shared = torch.randn(batch, dim, device=device)
    inputs = leaves(*(shared + torch.randn_like(shared) for _ in range(2)))
    plain = {"info_nce": info_nce, "multi_similarity": multi_similarity}[name]
    forwards = {
        OURS: getattr(ops, name),
        f"{OURS} bf16": partial(getattr(ops, name), precision="bfloat16"),
        "eager": getattr(ops.contrastive, f"{name}_reference"),
        "compile": compiled(plain),
    }
    return {name: with_backward(forward, inputs) for name, forward in forwards.items()}


def cases(*shapes: tuple[int, int]) -> list[Case]:
    # Three products of rows x rows x dim; Multi-Similarity's symmetry leaves two.
    products = {"info_nce": 3, "multi_similarity": 2 * 4}
    return [
        Case(
            name, f"{batch:,} x {dim}", partial(build, name, batch, dim), 0, 2 * n * batch**2 * dim
        )
        for name, n in products.items()
        for batch, dim in shapes
    ]


HEADLINE = cases((4500, 300), (7500, 300))
GRID = cases((40, 64), (2500, 17), (1111, 1024))
