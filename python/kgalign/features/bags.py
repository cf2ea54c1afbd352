"""Sparse bags of the relations and the attributes that each entity has.

Rows are the left graph's entities and then the right's. The graphs share no column, since the same
identifier need not mean the same thing in both.
"""

import numpy as np
from scipy import sparse

from kgalign.features.sparse import count_matrix
from kgalign.graph import KnowledgeGraph


def relation_bags(left: KnowledgeGraph, right: KnowledgeGraph, size: int) -> sparse.csr_array:
    """log(1 + count) for the 2 `size` commonest roles: being the head, or tail, of a relation."""
    counts = []
    for graph in (left, right):
        heads, relations, tails = graph.triples.T
        entities, roles = np.r_[heads, tails], np.r_[2 * relations, 2 * relations + 1]
        counts.append(count_matrix(entities, roles, (graph.num_entities, 2 * graph.num_relations)))
    return _commonest(counts, 2 * size).log1p()


def attribute_bags(left: KnowledgeGraph, right: KnowledgeGraph, size: int) -> sparse.csr_array:
    """1 for each of the `size` commonest attributes that an entity has, whatever its value."""
    counts = [
        count_matrix(
            graph.literals["entity"].to_numpy(),
            graph.literals["attribute"].to_numpy(),
            (graph.num_entities, graph.num_attributes),
        )
        for graph in (left, right)
    ]
    return _commonest(counts, size).sign()


def _commonest(counts: list[sparse.csr_array], size: int) -> sparse.csr_array:
    """Join both graphs' counts, keeping the columns that most entities have.

    The graphs take turns to choose, so that a large one can't crowd out a small one.
    """
    owners = [np.bincount(side.indices, minlength=side.shape[1]) for side in counts]
    turns = [np.argsort(np.argsort(-side, kind="stable")) for side in owners]
    chosen = np.argsort(np.concatenate(turns), kind="stable")[:size]
    return sparse.csr_array(sparse.block_diag(counts, format="csr"))[:, np.sort(chosen)]
