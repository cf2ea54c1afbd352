"""Evidence from the edges: linked neighbours, their relations, and the neighbours' neighbours."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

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
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.facts import MAX_FACTS, Facts, translate
from kgalign.evidence.shared_facts import shared_facts
from kgalign.features.sparse import (
    count_matrix,
    indicator,
    product,
    row_norms,
    row_of_entries,
    scale_columns,
    unit_rows,
)
from kgalign.graph import Floats, Indices, Task, pair_keys
from kgalign.graph.links import locate
from kgalign.ops.sparse import pair_dots, shortened, top_product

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


class _Near(NamedTuple):
    """A row for each entity of a side. Both name a linked entity by the right graph's."""

    weighted: csr_array
    """Its linked neighbours. On the right side, all weigh 1."""
    near: csr_array
    """The same as a unit vector, weighed by their rarity."""
    far: csr_array
    """Its neighbours' neighbours, likewise."""
    linked: Floats
    degree: Floats


class Neighbours(Evidence):
    """With `typed`, a shared neighbour counts for more under relations that correspond."""

    def __init__(self, task: Task, typed: bool) -> None:
        self._relations = task.left.relations.to_pylist(), task.right.relations.to_pylist()
        self._facts, self._typed = [], typed
        for graph in (task.left, task.right):
            owner, relation, other = graph.directed_edges().T
            sizes = graph.num_entities, 2 * graph.num_relations, graph.num_entities
            kept = owner != other
            self._facts.append(Facts(owner[kept], relation[kept], other[kept], sizes))

    def compare(self, belief: Belief, state: State) -> Comparison:
        adjacency = [facts.objects for facts in self._facts]
        links = belief.soft, diags_array(np.minimum(belief.soft.sum(axis=0), 1), format="csr")
        linked = [edges @ names for edges, names in zip(adjacency, links, strict=True)]
        frequency = (linked[0].sum(axis=0) + linked[1].sum(axis=0)) / 2
        rarity = np.log1p(len(frequency) / np.maximum(frequency, 1))
        weighted = [shortened(scale_columns(part, rarity), MAX_FACTS) for part in linked]
        passed_on = [shortened(unit_rows(part), _PASSED_ON) for part in weighted]

        def further(batch: Batch) -> _Near:
            side, edges = batch.side, self._further(batch).objects
            own = shortened(scale_columns(product(edges, links[side]), rarity), MAX_FACTS)
            return _near(side, edges, own, top_product(edges, passed_on[side], _TWO_HOPS))

        sides = []
        for side, edges in enumerate(adjacency):
            reached = top_product(edges, passed_on[side], _TWO_HOPS)
            # An entity is two hops from itself, and its current link must not vouch for itself.
            sides.append(
                _near(side, edges, weighted[side], reached - reached.multiply(links[side] > 0))
            )
        comparison = self._typed_evidence(belief) if self._typed else Comparison()
        comparison += Comparison.of_sides(_between, sides, further)

        independence = _independence(adjacency, belief, rarity)
        dependent = independence < 1
        scaled = partial(_scaled, pair_keys(belief.pairs[dependent]), independence[dependent])
        return replace(comparison, measures=[partial(scaled, comparison.measures)])

    def _further(self, batch: Batch) -> Facts:
        source, (owner, relation, other) = self._facts[batch.side], batch.edges.T
        sizes = batch.content.size, source.properties.shape[1], source.population
        return Facts(owner, relation, other, sizes, source)

    def _typed_evidence(self, belief: Belief) -> Comparison:
        translation = translate(self._facts[0], self._facts[1], belief.between, belief.sure)
        comparison = shared_facts(KIND, self._facts, translation, belief.soft, self._further)
        left, right = self._relations
        comparison.correspondences = [
            Correspondence(
                "relation", left[a], right[b % len(right)], b >= len(right), weight, count
            )
            for a, b, weight, count in translation.best()
            if a < len(left)
        ]
        return comparison


def _near(side: int, edges: csr_array, weighted: csr_array, reached: csr_array) -> _Near:
    return _Near(
        indicator(weighted) if side else weighted,
        unit_rows(weighted),
        unit_rows(reached),
        np.log1p(row_norms(weighted)),
        np.log1p(np.diff(edges.indptr)),
    )


def _between(left: _Near, right: _Near) -> Comparison:
    comparison, shared = Comparison(), partial(pair_dots, left.weighted, right.weighted)
    comparison.add_context(Feature(KIND, "linked"), left.linked, right.linked)
    comparison.add_context(Feature(KIND, "degree"), left.degree, right.degree)
    comparison.add_dot(Feature(KIND, "cosine"), left.near, right.near, search=True)
    comparison.add(Feature(KIND, "shared"), lambda pairs: np.log1p(shared(pairs)))
    comparison.add_dot(Feature(KIND, "two hops"), left.far, right.far, search=True)
    comparison.add_dot(Feature(KIND, "one and two hops"), left.near, right.far)
    comparison.add_dot(Feature(KIND, "two and one hops"), left.far, right.near)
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
    rarity = rarity[belief.pairs[:, 1]]
    weight = expit(belief.log_odds) * rarity
    total = np.bincount(pair, weight[neighbour], count)
    owed = weight[pair] > _ONLY_SUPPORT * total[neighbour]
    finite = np.isfinite(belief.log_odds)
    aid = np.zeros(count)
    aid[finite] = np.maximum(belief.log_odds[finite] - belief.unaided[finite], 0)
    without = expit(belief.log_odds[neighbour] - owed * aid[neighbour])
    standing = np.bincount(pair, without * rarity[neighbour], count)
    return np.where(total > 0, standing / np.maximum(total, 1e-9), 1)


def _scaled(
    believed: Indices, scale: Floats, measures: list[Measure], pairs: Indices
) -> dict[Feature, Floats]:
    """The measures, with those that the neighbours vouch for scaled for the pairs of these keys."""
    factor = np.append(scale, 1).astype(np.float32)[locate(believed, pair_keys(pairs))]
    return {
        feature: values * factor if feature.name in _VOUCHED else values
        for measure in measures
        for feature, values in measure(pairs).items()
    }
