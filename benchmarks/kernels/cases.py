"""What the kernel benchmarks time: each op, at its headline sizes and on a grid, and its peers.

A case's ``build(device)`` makes the inputs, and returns a function for each contender. The one
named OURS is the op; names that start with it are its options; all others are peers. Each peer
appears in every form that was the fastest somewhere.
"""

import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

OURS = "kgalign"
MODES = {"cpu": ("fresh", "reused"), "cuda": ("called", "graph")}
"""Everyone is timed in both: with memory fresh from the system or reused, and on a GPU as called
from Python or as a replayed CUDA graph."""
Contenders = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Case:
    op: str
    size: str
    build: Callable[[str], Contenders]
    bytes: float = 0
    """Each input read and each output written once."""
    flops: float = 0
    """Of the matrix products that the plain formula needs."""

    def __str__(self) -> str:
        return f"{self.op} {self.size}"


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def leaves(*tensors: Tensor) -> list[Tensor]:
    return [tensor.requires_grad_() for tensor in tensors]


def with_backward(
    forward: Callable[..., object], inputs: Iterable[Tensor], upstream: object = None
) -> Callable[[], object]:
    inputs = list(inputs)
    return lambda: torch.autograd.grad(forward(*inputs), inputs, upstream)


compiled = partial(torch.compile, dynamic=False, fullgraph=True)
