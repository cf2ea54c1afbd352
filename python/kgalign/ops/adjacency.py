"""A graph's edges in the form that the attention kernels read."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from . import checks


class Adjacency(NamedTuple):
    """Compressed rows of a graph and of its transpose, as int32. Make one with ``from_edges``."""

    row_start: Tensor
    columns: Tensor
    row_order: Tensor
    column_start: Tensor
    rows: Tensor
    column_order: Tensor
    transposed_edge: Tensor

    @classmethod
    def from_edges(
        cls, edges: Tensor, num_nodes: int, *, undirected: bool = True, self_loops: bool = True
    ) -> Self:
        """From [E, 2] pairs (i, j), each of which lets i attend to j. Repeats count once."""
        checks.tensor("edges", edges, ("E", 2), checks.INTEGERS)
        if not 0 <= num_nodes <= checks.MAX_ROWS:
            raise ValueError(f"num_nodes must be from 0 to 2^31 - 1, not {num_nodes}")
        checks.indices("node", edges, num_nodes)
        first, second = edges.long().unbind(1)
        keys = [first * num_nodes + second]
        if undirected:
            keys.append(second * num_nodes + first)
        if self_loops:
            keys.append(torch.arange(num_nodes, device=edges.device) * (num_nodes + 1))
        distinct = torch.cat(keys).unique()
        if len(distinct) > checks.MAX_ROWS:
            raise ValueError(f"a graph can have up to 2^31 - 1 edges, not {len(distinct)}")
        rows, columns = distinct // num_nodes, distinct % num_nodes
        by_column = columns.argsort(stable=True)
        position = torch.empty_like(by_column)
        position[by_column] = torch.arange(len(by_column), device=edges.device)
        forward = _compress(rows, columns, num_nodes)
        transposed = forward if undirected else _compress(columns, rows[by_column], num_nodes)
        return cls(*forward, *transposed, position.int())

    @property
    def num_nodes(self) -> int:
        return self.row_order.shape[0]

    def to(self, device: torch.device | str) -> Self:
        return type(self)(*(tensor.to(device) for tensor in self))


def _compress(owners: Tensor, neighbours: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    degree = owners.bincount(minlength=num_nodes)
    start = torch.cat([degree.new_zeros(1), degree.cumsum(0)])
    return start.int(), neighbours.int(), degree.argsort(descending=True, stable=True).int()
