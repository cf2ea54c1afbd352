"""One attention layer with two heads, forward and backward."""

from functools import partial

import torch
from cases import OURS, Case, Contenders, installed, leaves, with_backward

from kgalign import ops
from kgalign.ops.attention import graph_attention_reference

HEADS = 2


def build(nodes: int, pairs: int, dim: int, device: str) -> Contenders:
    # One end of each edge follows a power law, which gives hubs like a real graph's.
    ends = torch.stack([torch.rand(pairs), torch.rand(pairs) ** 2.5], 1) * (nodes - 1)
    adjacency = ops.Adjacency.from_edges(torch.randperm(nodes)[ends.long()], nodes).to(device)
    shapes = [(nodes, dim), (HEADS, dim), (HEADS, 2, dim)]
    inputs = leaves(*(torch.randn(shape, device=device) / dim**0.25 for shape in shapes))
    upstream = torch.randn(nodes, dim, device=device)
    layers = {OURS: ops.graph_attention, "eager": graph_attention_reference}
    contenders = {
        name: with_backward(partial(layer, adjacency=adjacency), inputs, upstream)
        for name, layer in layers.items()
    }
    if installed("torch_geometric"):
        from torch_geometric.nn import GATConv

        class Diagonal(torch.nn.Module):
            """In place of GATConv's full matrix, which is work that our layer doesn't do."""

            def forward(self, x: torch.Tensor) -> torch.Tensor:
                return (x[:, None] * inputs[1]).flatten(1)

        layer = GATConv(dim, dim, HEADS, concat=False, add_self_loops=False, bias=False).to(device)
        layer.lin = Diagonal()
        rows = torch.repeat_interleave(adjacency.row_start.diff().long())
        edge_index = torch.stack([adjacency.columns.long(), rows])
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
