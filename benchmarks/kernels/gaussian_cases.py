"""Gaussian sample and KL, forward and backward."""

from functools import partial

import torch
from cases import OURS, Case, Contenders, compiled, leaves, with_backward

from kgalign import ops
from kgalign.ops.gaussian import gaussian_sample_kl_reference as reference


def build(rows: int, dim: int, device: str) -> Contenders:
    inputs = leaves(*(torch.randn(rows, dim, device=device) for _ in range(2)))
    upstream = torch.randn(rows, dim, device=device), torch.randn(rows, device=device)
    fused = compiled(reference)
    forwards = {
        OURS: ops.gaussian_sample_kl,
        "eager": reference,
        "compile": fused,
        "compile, noise outside": lambda mu, logvar: fused(mu, logvar, torch.randn_like(mu)),
    }
    return {name: with_backward(forward, inputs, upstream) for name, forward in forwards.items()}


def case(rows: int, dim: int) -> Case:
    size = f"{rows:,} x {dim}"
    return Case("gaussian", size, partial(build, rows, dim), bytes=32 * rows * dim)


HEADLINE = [case(38_960, 300), case(27_793, 100)]
GRID = [case(*shape) for shape in [(12, 33), (901, 1024), (70_001, 17), (9000, 250)]]
