"""One attention layer with two heads, forward and backward."""

from functools import partial

import torch
import torch.nn.functional as F
from cases import OURS, Case, Contenders, compiled, installed, leaves, with_backward
from torch import Tensor

from kgalign import ops
from kgalign.ops.attention import graph_attention_reference

HEADS = 2


def by_edges(x: Tensor, weight: Tensor, attention: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """With a gather and a scatter for the reference's embedding_bag, so that they can be fused."""
    own, other = (attention * weight[:, None]).transpose(0, 1) @ x.T
    logits = -F.leaky_relu(own[:, rows] + other[:, columns], 0.2)
    index, floor = rows.expand_as(logits), torch.full_like(own, -torch.inf)
    exps = (logits - floor.scatter_reduce(1, index, logits.detach(), "amax")[:, rows]).exp()
    shares = exps / torch.zeros_like(own).index_add(1, rows, exps)[:, rows]
    factors = sum(share[:, None] * w for share, w in zip(shares, weight / HEADS, strict=True))
    return torch.zeros_like(x).index_add(0, rows, x[columns] * factors)


def build(nodes: int, pairs: int, dim: int, device: str) -> Contenders:
    # One end of each edge follows a power law, which gives hubs like a real graph's.
    ends = torch.stack([torch.rand(pairs), torch.rand(pairs) ** 2.5], 1) * (nodes - 1)
    adjacency = ops.Adjacency.from_edges(torch.randperm(nodes)[ends.long()], nodes).to(device)
    shapes = [(nodes, dim), (HEADS, dim), (HEADS, 2, dim)]
    inputs = leaves(*(torch.randn(shape, device=device) / dim**0.25 for shape in shapes))
    upstream = torch.randn(nodes, dim, device=device)
    rows = torch.repeat_interleave(adjacency.row_start.diff().long())
    columns = adjacency.columns.long()
    layers = {
        OURS: ops.graph_attention,
        "eager": graph_attention_reference,
        "compile": compiled(graph_attention_reference),
    }
    contenders = {
        name: with_backward(partial(layer, adjacency=adjacency), inputs, upstream)
        for name, layer in layers.items()
    }
    fused = partial(compiled(by_edges), rows=rows, columns=columns)
    contenders["compile, by edges"] = with_backward(fused, inputs, upstream)
    if installed("torch_geometric"):
        if not hasattr(torch.jit, "script"):  # PyG still scripts a dataclass as it is imported
            torch.jit.script = lambda plain: plain
        from torch_geometric.nn import GATConv

        class Diagonal(torch.nn.Module):
            """In place of GATConv's full matrix, which is work that our layer doesn't do."""

            def forward(self, x: Tensor) -> Tensor:
                return (x[:, None] * inputs[1]).flatten(1)

        layer = GATConv(dim, dim, HEADS, concat=False, add_self_loops=False, bias=False).to(device)
        layer.lin = Diagonal()
        edge_index = torch.stack([columns, rows])
        trained = [*inputs[:2], layer.att_src, layer.att_dst]
        contenders["PyG"] = with_backward(lambda x, *_: layer(x, edge_index), trained, upstream)
    return contenders


def case(nodes: int, pairs: int, dim: int) -> Case:
    edges = 2 * pairs + nodes
    size = f"{nodes:,} nodes, {edges / 1000:,.0f}k edges, d={dim}"
    # Each pass reads a row for every edge; backward also reads the features, and both write.
    moved = 4 * dim * (2 * edges + 3 * nodes)
    return Case("attention", size, partial(build, nodes, pairs, dim), bytes=moved)


HEADLINE = [case(38_960, 148_000, 300)]  # the size of DBP15K zh_en
GRID = [case(300, 700, 31), case(60_000, 500_000, 17), case(5000, 20_000, 1024)]
