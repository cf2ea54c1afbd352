"""Evidence from the edges: linked neighbours, their relations, and the neighbours' neighbours."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import expit

from kgalign.evidence.base import (
    Comparison,
    Correspondence,
    Evidence,
    Feature,
    Measure,
    State,
)
from kgalign.evidence.belief import Belief
from kgalign.evidence.facts import MAX_FACTS, Facts, log_dots, shared_facts, translate
from kgalign.features.sparse import (
    count_matrix,
    indicator,
    row_norms,
    row_of_entries,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.graph import Floats, Indices, KnowledgeGraph, Task, pair_keys
from kgalign.graph.links import locate
from kgalign.ops.sparse import shortened, top_product

KIND = "neighbours"
_PASSED_ON = 32  # linked neighbours that an entity passes on to its own neighbours
_TWO_HOPS = 64
# Of a neighbour's support. Taking out lesser shares too costs sparse graphs a point of Hits@1,
# since several weak links that fit together are evidence for each other.
_ONLY_SUPPORT = 0.95
_VOUCHED = (
    "cosine",
    "shared",
    "forward facts",
    "backward facts",
    "forward cosine",
    "backward cosine",
)


def edge_facts(graph: KnowledgeGraph) -> Facts:
    """Each edge from both its ends. Relation r read backwards is `r + num_relations`."""
    heads, relations, tails = graph.triples[graph.triples[:, 0] != graph.triples[:, 2]].T
    return Facts(
        np.concatenate([heads, tails]),
        np.concatenate([relations, relations + graph.num_relations]),
        np.concatenate([tails, heads]),
        (graph.num_entities, 2 * graph.num_relations, graph.num_entities),
    )


class Neighbours(Evidence):
    """With `typed`, a shared neighbour counts for more under relations that correspond."""

    def __init__(self, task: Task, typed: bool) -> None:
        self._relations = task.left.relations.to_pylist(), task.right.relations.to_pylist()
        self._facts = edge_facts(task.left), edge_facts(task.right)
        self._typed = typed

    def compare(self, belief: Belief, state: State) -> Comparison:
        comparison = self._typed_evidence(belief) if self._typed else Comparison()
        adjacency = [facts.objects for facts in self._facts]
        # Both sides name a linked neighbour by its entity in the right graph.
        links = belief.soft, diags_array(np.minimum(belief.soft.sum(axis=0), 1), format="csr")
        linked = [edges @ names for edges, names in zip(adjacency, links, strict=True)]
        frequency = (linked[0].sum(axis=0) + linked[1].sum(axis=0)) / 2
        rarity = np.log1p(len(frequency) / np.maximum(frequency, 1))
        weighted = [shortened(scale_columns(part, rarity), MAX_FACTS) for part in linked]
        near = [unit_rows(part) for part in weighted]
        norms = [row_norms(part) for part in weighted]

        comparison.add_dot(Feature(KIND, "cosine"), near[0], near[1], search=True)
        comparison.add(
            Feature(KIND, "shared"),
            log_dots(weighted[0], with_values(weighted[1], np.ones(weighted[1].nnz))),
        )
        comparison.add_context(Feature(KIND, "linked"), *map(np.log1p, norms))
        degrees = [np.log1p(np.diff(edges.indptr)) for edges in adjacency]
        comparison.add_context(Feature(KIND, "degree"), *degrees)

        independence = _independence(adjacency, belief, rarity)
        vouched = Comparison()
        for group in [group for group in comparison.measures if group[0].name in _VOUCHED]:
            vouched.measures[group] = comparison.measures.pop(group)
        dependent = independence < 1
        comparison.measures[vouched.features] = partial(
            _scaled, vouched.measure, belief.pairs[dependent], independence[dependent]
        )

        far = []
        for edges, own, names in zip(adjacency, near, links, strict=True):
            reached = top_product(edges, shortened(own, _PASSED_ON), _TWO_HOPS)
            # An entity is two hops from itself, and its current link must not vouch for itself.
            far.append(unit_rows(reached - reached.multiply(names > 0)))
        comparison.add_dot(Feature(KIND, "two hops"), far[0], far[1], search=True)
        comparison.add_dot(Feature(KIND, "one and two hops"), near[0], far[1])
        comparison.add_dot(Feature(KIND, "two and one hops"), far[0], near[1])
        return comparison

    def _typed_evidence(self, belief: Belief) -> Comparison:
        translation = translate(*self._facts, belief.between, belief.sure)
        comparison = shared_facts(KIND, *self._facts, translation, belief.soft)
        left, right = self._relations
        comparison.correspondences = [
            Correspondence(
                "relation", left[a], right[b % len(right)], b >= len(right), weight, count
            )
            for a, b, weight, count in translation.best()
            if a < len(left)
        ]
        return comparison


def _independence(adjacency: list[csr_array], belief: Belief, rarity: Floats) -> Floats:
    """For each believed pair, the share of its neighbours' support that would stand without it.

    This is belief propagation's cavity rule. A person and an address must not vouch for each other
    when each is linked only because the other is.
    """
    count = len(belief.pairs)
    near = [
        indicator(shortened(edges, MAX_FACTS))[ends]
        @ count_matrix(ends, np.arange(count), (edges.shape[0], count))
        for edges, ends in zip(adjacency, belief.pairs.T, strict=True)
    ]
    supports = near[0].multiply(near[1]).tocsr()
    pair, neighbour = row_of_entries(supports), supports.indices
    weight = expit(belief.log_odds) * rarity[belief.pairs[:, 1]]
    total = np.bincount(pair, weight[neighbour], count)
    owed = weight[pair] > _ONLY_SUPPORT * total[neighbour]
    finite = np.isfinite(belief.log_odds)
    aid = np.zeros(count)
    aid[finite] = np.maximum(belief.log_odds[finite] - belief.unaided[finite], 0)
    without = expit(belief.log_odds[neighbour] - owed * aid[neighbour])
    standing = np.bincount(pair, without * rarity[belief.pairs[neighbour, 1]], count)
    return np.where(total > 0, standing / np.maximum(total, 1e-9), 1)


def _scaled(measure: Measure, believed: Indices, scale: Floats, pairs: Indices) -> Floats:
    measured, found = measure(pairs), locate(pair_keys(believed), pair_keys(pairs))
    measured[:, found >= 0] *= scale[found[found >= 0]]
    return measured
