"""A graph attention layer with diagonal weights, without an edges x width tensor."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks, native
from .adjacency import Adjacency
from .higher_order import reference_gradients


def graph_attention(
    features: Tensor,
    weight: Tensor,
    attention: Tensor,
    adjacency: Adjacency,
    negative_slope: float = 0.2,
) -> Tensor:
    """IBMEA's layer: the mean over heads of ``sum_j softmax_j(-LeakyReLU(a . [h_i, h_j])) h_j``.

    ``features`` is [n, d]. A head has ``h = features * weight[head]`` and ``a = attention[head]``,
    with ``weight`` [heads, d] and ``attention`` [heads, 2, d]. A node with no neighbour gets zeros.

    >>> adjacency = Adjacency.from_edges(torch.tensor([[0, 1]]), num_nodes=2)
    >>> graph_attention(torch.eye(2), torch.ones(1, 2), torch.zeros(1, 2, 2), adjacency)
    tensor([[0.5000, 0.5000],
            [0.5000, 0.5000]])
    """
    checks.table("features", features)
    checks.table("weight", weight, features)
    heads, dim = weight.shape
    checks.tensor("attention", attention, (heads, 2, dim), beside=features)
    if not isinstance(adjacency, Adjacency):
        raise TypeError("adjacency must come from Adjacency.from_edges")
    if heads == 0:
        raise ValueError("weight must have a row for each head, but has none")
    nodes, slope = adjacency.row_order.shape[0], checks.constant("negative_slope", negative_slope)
    if nodes != features.shape[0]:
        raise ValueError(f"features has {len(features)} rows, for {nodes} nodes")
    checks.tensor("adjacency", adjacency.columns, ("E",), (torch.int32,), features)
    weight, attention = weight.float().contiguous(), attention.float().contiguous()
    if native.serves(features):
        arguments = (*native.readable(features), weight, attention)
        out = _Layer.apply(*arguments, slope, adjacency)
    else:
        with torch.autocast(features.device.type, enabled=False):
            arguments = (features.float(), weight, attention)
            out = graph_attention_reference(*arguments, adjacency, slope)
    return out.to(features.dtype)


def graph_attention_reference(
    features: Tensor,
    weight: Tensor,
    attention: Tensor,
    adjacency: Adjacency,
    negative_slope: float = 0.2,
) -> Tensor:
    start, columns = adjacency.row_start.long(), adjacency.columns.long()
    rows = torch.repeat_interleave(start.diff(), output_size=len(columns))
    out = torch.zeros_like(features)
    for w, a in zip(weight, attention, strict=True):
        own, other = (a * w) @ features.T
        sums = own.index_select(0, rows) + other.index_select(0, columns)
        logits = -F.leaky_relu(sums, negative_slope)
        largest = torch.full_like(own, -torch.inf).scatter_reduce(0, rows, logits.detach(), "amax")
        exps = (logits - largest[rows]).exp()
        shares = exps / torch.zeros_like(own).index_add(0, rows, exps).index_select(0, rows)
        mixed = F.embedding_bag(
            columns, features, start[:-1], mode="sum", per_sample_weights=shares
        )
        out = out.addcmul(mixed, w / len(weight))
    return out


def _call(
    kernel: str,
    features: Tensor,
    weight: Tensor,
    attention: Tensor,
    slope: float,
    graph: list[Tensor],
    **fields: Tensor,
) -> None:
    adjacency = Adjacency(*graph)
    native.call(
        kernel,
        features,
        nodes=features.shape[0],
        edges=adjacency.columns.shape[0],
        dim=features.shape[1],
        heads=weight.shape[0],
        slope=slope,
        features=features,
        weight=weight,
        attention=attention,
        **adjacency._asdict(),
        **fields,
    )


_LAYER = "Tensor features, Tensor weight, Tensor attention, float slope, Tensor[] graph"


@native.define(
    f"attention_forward({_LAYER}) -> (Tensor, Tensor)",
    lambda x, weight, *_: (x.new_empty(x.shape), weight.new_empty(x.shape[0], weight.shape[0], 4)),
)
def _forward(features: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    out = native.empty(features.shape, features)
    statistics = native.empty((len(features), len(weight), 4), weight)
    if len(features):
        _call("attention_forward", features, weight, *rest, out=out, statistics=statistics)
    return out, statistics


@native.define(
    f"attention_backward(Tensor grad_out, Tensor statistics, {_LAYER}) -> (Tensor, Tensor, Tensor)",
    lambda grad_out, statistics, *layer: tuple(t.new_empty(t.shape) for t in layer[:3]),
)
def _backward(grad_out: Tensor, statistics: Tensor, *layer: Any) -> tuple[Tensor, ...]:
    if not len(grad_out):
        return tuple(torch.zeros_like(tensor) for tensor in layer[:3])
    grads = tuple(native.empty(tensor.shape, tensor) for tensor in layer[:3])
    _call(
        "attention_backward",
        *layer,
        statistics=statistics,
        grad_out=native.contiguous(grad_out),
        grad_features=grads[0],
        grad_weight=grads[1],
        grad_attention=grads[2],
    )
    return grads


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, ctx.slope, ctx.adjacency = arguments
        out, statistics = _forward(*inputs, ctx.slope, list(ctx.adjacency))
        ctx.save_for_backward(statistics, *inputs)
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        statistics, *inputs = ctx.saved_tensors
        if not torch.is_grad_enabled():
            layer = *inputs, ctx.slope, list(ctx.adjacency)
            return *_backward(grad_out, statistics, *layer), None, None

        def reference(features: Tensor, weight: Tensor, attention: Tensor) -> list[Tensor]:
            return [
                graph_attention_reference(features, weight, attention, ctx.adjacency, ctx.slope)
            ]

        return *reference_gradients(reference, inputs, [grad_out.float()]), None, None
