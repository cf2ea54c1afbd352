"""Evidence from the edges: linked neighbours, their relations, and the neighbours' neighbours."""

import numpy as np
from scipy.sparse import diags_array

from kgalign.evidence.base import Belief, Correspondence, Evidence
from kgalign.evidence.facts import MAX_FACTS, Facts, log_dots, shared_facts, translate
from kgalign.features.sparse import row_norms, scale_columns, unit_rows, with_values
from kgalign.graph import KnowledgeGraph, Task
from kgalign.linker.scorer import Feature
from kgalign.ops.sparse import shortened, top_product

KIND = "neighbours"
_PASSED_ON = 32  # linked neighbours that an entity passes on to its own neighbours
_TWO_HOPS = 64


def edge_facts(graph: KnowledgeGraph) -> Facts:
    """Each edge from both its ends. Relation r read backwards is `r + num_relations`."""
    heads, relations, tails = graph.triples[graph.triples[:, 0] != graph.triples[:, 2]].T
    return Facts(
        np.concatenate([heads, tails]),
        np.concatenate([relations, relations + graph.num_relations]),
        np.concatenate([tails, heads]),
        (graph.num_entities, 2 * graph.num_relations, graph.num_entities),
    )


class Neighbours:
    """With `typed`, a shared neighbour counts for more under relations that correspond."""

    def __init__(self, task: Task, typed: bool) -> None:
        self._relations = task.left.relations.to_pylist(), task.right.relations.to_pylist()
        self._facts = edge_facts(task.left), edge_facts(task.right)
        self._typed = typed

    def __call__(self, belief: Belief) -> Evidence:
        evidence = self._typed_evidence(belief) if self._typed else Evidence()
        adjacency = [facts.objects for facts in self._facts]
        # Both sides name a linked neighbour by its entity in the right graph.
        links = belief.soft, diags_array(np.minimum(belief.soft.sum(axis=0), 1), format="csr")
        linked = [edges @ names for edges, names in zip(adjacency, links, strict=True)]
        frequency = (linked[0].sum(axis=0) + linked[1].sum(axis=0)) / 2
        rarity = np.log1p(len(frequency) / np.maximum(frequency, 1))
        weighted = [shortened(scale_columns(part, rarity), MAX_FACTS) for part in linked]
        near = [unit_rows(part) for part in weighted]
        norms = [row_norms(part) for part in weighted]

        evidence.compare(Feature(KIND, "cosine", 4), near[0], near[1], search=True)
        evidence.measures[Feature(KIND, "shared", 0.2, 3)] = log_dots(
            weighted[0], with_values(weighted[1], np.ones(weighted[1].nnz))
        )
        evidence.describe(Feature(KIND, "linked", -0.2, 3), *map(np.log1p, norms))
        degrees = [np.log1p(np.diff(edges.indptr)) for edges in adjacency]
        evidence.describe(Feature(KIND, "degree", 0.2, 3), *degrees)

        far = []
        for edges, own, names in zip(adjacency, near, links, strict=True):
            reached = top_product(edges, shortened(own, _PASSED_ON), _TWO_HOPS)
            # An entity is two hops from itself, and its current link must not vouch for itself.
            far.append(unit_rows(reached - reached.multiply(names > 0)))
        evidence.compare(Feature(KIND, "two hops", 2.5), far[0], far[1], search=True)
        evidence.compare(Feature(KIND, "one and two hops", 0), near[0], far[1])
        evidence.compare(Feature(KIND, "two and one hops", 0), far[0], near[1])
        return evidence

    def _typed_evidence(self, belief: Belief) -> Evidence:
        translation = translate(*self._facts, belief.sure, belief.sure)
        evidence = shared_facts(KIND, *self._facts, translation, belief.soft, cosine_weight=2.5)
        left, right = self._relations
        evidence.correspondences = [
            Correspondence(
                "relation", left[a], right[b % len(right)], b >= len(right), weight, count
            )
            for a, b, weight, count in translation.best()
            if a < len(left)
        ]
        return evidence
