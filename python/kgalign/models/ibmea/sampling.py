"""The part of a large graph that one training step needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgalign import ops


class Subgraph(NamedTuple):
    """Some entities, and edges between them that are numbered by position in `entities`."""

    entities: Tensor  # distinct and ascending
    adjacency: ops.Adjacency
    rows: Tensor  # the positions of the entities that were asked for


def sample_two_hops(adjacency: ops.Adjacency, rows: Tensor, fanout: int) -> Subgraph:
    """What two attention layers read for `rows`, if each entity has at most `fanout` neighbours."""
    near = _sample_edges(adjacency, rows, fanout)
    reached = near[:, 1].unique()
    edges = torch.cat([near, _sample_edges(adjacency, reached[~torch.isin(reached, rows)], fanout)])
    entities, positions = edges.unique(return_inverse=True)
    local = ops.Adjacency.from_edges(positions, len(entities), undirected=False, self_loops=False)
    return Subgraph(entities, local, torch.searchsorted(entities, rows))


def _sample_edges(adjacency: ops.Adjacency, rows: Tensor, fanout: int) -> Tensor:
    """[E, 2] edges from `rows`: evenly spaced through each one's list, from a random start.

    So each edge is as likely as the others. That includes the self-loop, which would weigh more in
    a hub's sample than in its whole list if it were always kept.
    """
    starts = adjacency.row_start[rows].long()[:, None]
    degrees = adjacency.row_start[rows + 1][:, None] - starts
    counts, turns = degrees.clamp(max=fanout), torch.arange(fanout, device=rows.device)
    offsets = torch.randint_like(degrees, 1 << 62) % degrees
    kept = turns < counts
    places = (starts + (turns * degrees + offsets) // counts)[kept]
    return torch.stack([rows[:, None].expand_as(kept)[kept], adjacency.columns[places].long()], 1)
