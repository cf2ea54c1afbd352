"""A relational graph layer with a gate for each relation, without an edges x width tensor."""

from typing import Any

import torch
from torch import Tensor

from . import checks, native

_TARGET, _RELATION, _SOURCE = range(3)
_REFERENCE_ELEMENTS = 1 << 27  # past this, the reference takes the edges in blocks


class TypedEdges:
    """Weighted edges, as [E, 3] rows of target, relation and source. Repeats add up.

    ``sizes`` holds how many targets, relations and sources there are.
    """

    def __init__(self, triples: Tensor, weights: Tensor, sizes: tuple[int, int, int]) -> None:
        checks.tensor("triples", triples, ("E", 3), checks.INTEGERS)
        checks.tensor("weights", weights, (len(triples),), beside=triples)
        if weights.requires_grad and torch.is_grad_enabled():
            raise TypeError("the edges' weights can't be learnt: detach them, and learn the gates")
        for name, column, size in zip(
            ("target", "relation", "source"), triples.T, sizes, strict=True
        ):
            if not 0 <= size <= checks.MAX_ROWS:
                raise ValueError(f"there can be from 0 to 2^31 - 1 {name}s, not {size}")
            checks.indices(name, column, size)
        columns, weights = list(triples.int().T.contiguous()), weights.detach().float()
        self.sizes = sizes
        self.groups = [_grouped(columns, weights, axis, sizes[axis]) for axis in range(3)]
        """By each column: where each group starts, the two other columns, and the weights."""


def _grouped(columns: list[Tensor], weights: Tensor, axis: int, size: int) -> list[Tensor]:
    keys, order = columns[axis].sort(stable=True)
    starts = torch.searchsorted(keys, torch.arange(size + 1, dtype=keys.dtype, device=keys.device))
    rest = *(columns[other] for other in _others(axis)), weights
    return [starts, *(column.index_select(0, order) for column in rest)]


def relational_sum(features: Tensor, gates: Tensor, edges: TypedEdges) -> Tensor:
    """For each target, the sum over its edges of ``weight * gates[relation] * features[source]``.

    ``features`` is [sources, d] and ``gates`` [relations, d]. A target with no edge gets zeros.

    >>> edges = TypedEdges(torch.tensor([[0, 0, 0], [0, 1, 1]]), torch.ones(2), (1, 2, 2))
    >>> relational_sum(torch.ones(2, 2), torch.tensor([[1.0, 2.0], [10.0, 20.0]]), edges)
    tensor([[11., 22.]])
    """
    if not isinstance(edges, TypedEdges):
        raise TypeError(f"edges must be TypedEdges, not {type(edges).__name__}")
    checks.table("features", features)
    dim, beside = features.shape[1], edges.groups[_TARGET][0]
    checks.tensor("features", features, (edges.sizes[_SOURCE], dim), beside=beside)
    checks.tensor("gates", gates, (edges.sizes[_RELATION], dim), beside=features)
    if native.serves(features):
        out = _Sum.apply(gates.float().view_as(gates), features.float(), edges, _TARGET)
    else:
        out = relational_sum_reference(features.float(), gates.float(), edges)
    return out.to(features.dtype)


def relational_sum_reference(features: Tensor, gates: Tensor, edges: TypedEdges) -> Tensor:
    out = features.new_zeros(edges.sizes[_TARGET], features.shape[1])
    size = max(1, _REFERENCE_ELEMENTS // features.shape[1])
    starts, *rest = edges.groups[_TARGET]
    targets = torch.repeat_interleave(starts.diff(), output_size=len(rest[0]))
    blocks = (column.split(size) for column in (targets, *rest))
    for target, relation, source, weights in zip(*blocks, strict=True):
        messages = gates.index_select(0, relation) * features.index_select(0, source)
        out = out.index_add(0, target, messages * weights[:, None])
    return out


def _others(axis: int) -> list[int]:
    return [other for other in range(3) if other != axis]


@native.define(
    "relational_sum(Tensor left, Tensor right, Tensor[] groups) -> Tensor",
    lambda left, right, groups: left.new_empty(groups[0].shape[0] - 1, left.shape[1]),
)
def _sum(left: Tensor, right: Tensor, groups: list[Tensor]) -> Tensor:
    start, first, second, weight = groups
    out = native.empty((len(start) - 1, left.shape[1]), left)
    if len(out):
        native.call(
            "relational_sum",
            left,
            rows=len(out),
            edges=len(weight),
            dim=out.shape[1],
            start=start,
            first=first,
            second=second,
            weight=weight,
            left=native.contiguous(left),
            right=native.contiguous(right),
            out=out,
        )
    return out


class _Sum(torch.autograd.Function):
    """Sums along one column of the edges, given a table for each of the other two.

    Each gradient is the same sum along another column, so there are derivatives of every order.
    """

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, edges: TypedEdges, axis: int) -> Tensor:
        ctx.edges, ctx.axis = edges, axis
        ctx.save_for_backward(left, right)
        return _sum(left, right, edges.groups[axis])

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        tables = list(ctx.saved_tensors)
        tables.insert(ctx.axis, grad_out)
        grads = [
            _Sum.apply(*(tables[other] for other in _others(axis)), ctx.edges, axis)
            if is_needed
            else None
            for axis, is_needed in zip(_others(ctx.axis), ctx.needs_input_grad[:2], strict=True)
        ]
        return *grads, None, None
