"""Which predicate an export puts between two linked entities."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kgalign.graph import SIDES, KnowledgeGraph, positions
from kgalign.graph.ontology import Kind, entity_kinds

_BETWEEN_TWO = {
    Kind.INDIVIDUAL: "owl:sameAs",
    Kind.CLASS: "owl:equivalentClass",
    Kind.PROPERTY: "owl:equivalentProperty",
}
_OTHERWISE = "skos:exactMatch"  # OWL's would have a reasoner make a class of a table's row.


def predicates(links: pa.Table, graphs: Sequence[KnowledgeGraph | None]) -> list[str]:
    """A prefixed name for each link. With no graph to ask, an entity is an individual."""
    left, right = (_kinds(links[side], graph) for side, graph in zip(SIDES, graphs, strict=True))
    return [
        _BETWEEN_TWO.get(one, _OTHERWISE) if one == other else _OTHERWISE
        for one, other in zip(left, right, strict=True)
    ]


def _kinds(identifiers: pa.ChunkedArray, graph: KnowledgeGraph | None) -> list[Kind]:
    if graph is None:
        return [Kind.INDIVIDUAL] * len(identifiers)
    kinds = np.append(entity_kinds(graph), Kind.INDIVIDUAL)
    return kinds[positions(identifiers, graph.entities)].tolist()
