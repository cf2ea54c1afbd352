"""The part of a large graph that one training step needs."""

from typing import NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from kgalign import ops
from kgalign.graph import Indices


class Subgraph(NamedTuple):
    """Some entities, and edges between them that are numbered by position in `entities`."""

    entities: Tensor  # distinct and ascending
    adjacency: ops.Adjacency
    rows: Tensor  # the positions of the entities that were asked for


def sample_two_hops(adjacency: ops.Adjacency, rows: Tensor, fanout: int) -> Subgraph:
    """What two attention layers read for `rows`, if each entity has at most `fanout` neighbours."""
    owners, places = _two_hops(adjacency.row_start, adjacency.columns, rows, fanout)
    edges = torch.stack([owners, adjacency.columns[places].long()], 1)
    entities, positions = edges.unique(return_inverse=True)
    local = ops.Adjacency.from_edges(positions, len(entities), undirected=False, self_loops=False)
    return Subgraph(entities, local, torch.searchsorted(entities, rows))


class EdgeLists:
    """Typed edges in the order of their targets, from which a step can take a part."""

    def __init__(
        self, edges: Indices, weights: NDArray, sizes: tuple[int, int, int], device: torch.device
    ) -> None:
        on_device = [torch.from_numpy(array).to(device) for array in (edges, weights)]
        self.whole = ops.TypedEdges(on_device[0], on_device[1], sizes)
        self._starts, self._kinds, self._sources, self._weights = self.whole.groups[0]

    def of(self, rows: Tensor) -> ops.TypedEdges:
        """All the edges of these targets, which are numbered by their place in `rows`."""
        starts = self._starts[rows]
        counts = self._starts[rows + 1] - starts
        owners = torch.repeat_interleave(counts)
        places = torch.arange(len(owners), device=rows.device)
        places += (starts - counts.cumsum(0) + counts)[owners]
        return self._part(places, owners, self._sources[places], len(rows), self.whole.sizes[2])

    def two_hops(self, rows: Tensor, fanout: int) -> tuple[Tensor, ops.TypedEdges, Tensor]:
        """Like `sample_two_hops`: the entities, their edges, and the places of `rows`."""
        owners, places = _two_hops(self._starts, self._sources, rows, fanout)
        ends = torch.cat([owners, self._sources[places], rows])
        entities, positions = ends.unique(return_inverse=True)
        targets, sources, own = positions.split([len(places), len(places), len(rows)])
        return entities, self._part(places, targets, sources, len(entities), len(entities)), own

    def _part(
        self, places: Tensor, targets: Tensor, sources: Tensor, num_targets: int, num_sources: int
    ) -> ops.TypedEdges:
        triples = torch.stack([targets, self._kinds[places], sources], 1)
        sizes = num_targets, self.whole.sizes[1], num_sources
        return ops.TypedEdges(triples, self._weights[places], sizes)


def _two_hops(starts: Tensor, neighbours: Tensor, rows: Tensor, fanout: int) -> list[Tensor]:
    """The owner and the place of some edges of `rows`, and of the neighbours that those reach."""
    near = _sample_edges(starts, rows, fanout)
    reached = neighbours[near[1]].long().unique()
    far = _sample_edges(starts, reached[~torch.isin(reached, rows)], fanout)
    return [torch.cat(parts) for parts in zip(near, far, strict=True)]


def _sample_edges(starts: Tensor, rows: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
    """Edges of `rows`, evenly spaced through each one's list, from a random start.

    So each edge is as likely as the others. That includes a self-loop, which would weigh more in
    a hub's sample than in its whole list if it were always kept.
    """
    firsts = starts[rows].long()[:, None]
    degrees = starts[rows + 1][:, None] - firsts
    counts, turns = degrees.clamp(max=fanout), torch.arange(fanout, device=rows.device)
    offsets = torch.randint_like(degrees, 1 << 62) % degrees.clamp(min=1)
    kept = turns < counts
    places = firsts + (turns * degrees + offsets) // counts.clamp(min=1)
    return rows[:, None].expand_as(kept)[kept], places[kept]
