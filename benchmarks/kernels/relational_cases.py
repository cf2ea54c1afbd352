"""One relational layer, forward and backward."""

from functools import partial

import torch
from cases import OURS, Case, Contenders, compiled, leaves, with_backward

from kgalign import ops
from kgalign.ops.relational import relational_sum_reference


def build(nodes: int, relations: int, count: int, dim: int, device: str) -> Contenders:
    # Relations and sources follow power laws, as a real graph's do.
    sizes = nodes, relations, nodes
    triples = (torch.rand(count, 3) ** torch.tensor([1, 4, 2.5]) * torch.tensor(sizes)).long()
    edges = ops.TypedEdges(triples.to(device), torch.rand(count, device=device), sizes)
    inputs = leaves(*(torch.randn(size, dim, device=device) for size in (nodes, relations)))
    upstream = torch.randn(nodes, dim, device=device)
    layers = {
        OURS: ops.relational_sum,
        "eager": relational_sum_reference,
        "compile": compiled(relational_sum_reference),
    }
    return {
        name: with_backward(partial(layer, edges=edges), inputs, upstream)
        for name, layer in layers.items()
    }


def case(nodes: int, relations: int, edges: int, dim: int) -> Case:
    size = f"{nodes:,} nodes, {edges / 1000:,.0f}k edges, d={dim}"
    # The gates stay in the cache. The three sums read four other rows an edge, and write twice.
    moved = 4 * dim * (4 * edges + 2 * nodes)
    return Case("relational", size, partial(build, nodes, relations, edges, dim), bytes=moved)


HEADLINE = [case(38_960, 6048, 331_000, 256)]  # the size of DBP15K zh_en
GRID = [case(300, 7, 1400, 31), case(60_000, 20, 1_000_000, 17), case(5000, 900, 40_000, 1024)]
