"""Both graphs' edges from each entity's side, weighed by how much they say about that entity."""

import numpy as np
from numpy.typing import NDArray

from kgalign.graph import Indices, KnowledgeGraph
from kgalign.graph.rows import scrambled, sums

# An edge's weight falls with these powers of three counts, all chosen on validation links: the
# entity's edges in this role, the entities that share the edge's role and neighbour, and the
# edges between the two entities, which mostly restate one fact.
_SAME_ROLE, _SAME_FACT, _SAME_PAIR = 0.35, 0.2, 0.75


def weighted_roles(
    left: KnowledgeGraph, right: KnowledgeGraph, most: int, typed: bool
) -> tuple[Indices, NDArray[np.float32], int]:
    """[E, 3] rows of entity, role and neighbour, by entity. Their weights, and the number of roles.

    A role is being the head, or the tail, of a relation. Unless `typed`, there is only one.
    Entities and roles are numbered through the left graph and on through the right. An entity keeps
    its `most` heaviest edges, and their weights have length 1.
    """
    shift = left.num_entities, left.num_relations, left.num_entities
    heads, relations, tails = np.vstack([left.triples, right.triples + shift]).T
    entity, neighbour = np.r_[heads, tails], np.r_[tails, heads]
    role = np.r_[2 * relations, 2 * relations + 1] * typed
    entities = left.num_entities + right.num_entities
    roles = 2 * (left.num_relations + right.num_relations) if typed else 1

    pair = entity * entities + neighbour
    weight = _repeats(entity * roles + role) ** -_SAME_ROLE * _repeats(pair) ** -_SAME_PAIR
    weight *= _repeats(neighbour * roles + role) ** -_SAME_FACT
    # Ties go by a hash, since the order of a benchmark's entities can give its links away. It is
    # scaled to change a weight by under 2^-16 of itself.
    heaviest = np.argsort(-weight * (1 + 2.0**-80 * scrambled(pair)))
    order = heaviest[np.argsort(entity[heaviest], kind="stable")]
    owners = entity[order]
    kept = order[np.arange(len(order)) - np.searchsorted(owners, owners) < most]
    edges, weight = np.column_stack([entity[kept], role[kept], neighbour[kept]]), weight[kept]
    length = np.sqrt(sums(edges[:, 0], weight**2, entities))
    return edges, (weight / length[edges[:, 0]]).astype(np.float32), roles


def _repeats(keys: Indices) -> NDArray[np.float64]:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts.astype(np.float64)[inverse]
