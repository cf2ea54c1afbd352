"""An IRI for a graph as a whole, which an OAEI alignment has to name."""

import numpy as np
import pyarrow as pa

from kgalign.graph import KnowledgeGraph, positions
from kgalign.graph.sorting import common_prefix
from kgalign.io.links.base import NAMESPACES, as_iri, is_iri
from kgalign.io.terms import RDF_TYPE

_OWL = NAMESPACES["owl"]


def ontology_iri(graph: KnowledgeGraph | None, iris: list[str], base: str) -> str:
    """The ontology that the graph declares, or else the namespace of its linked `iris`."""
    if graph is not None and (declared := _declared(graph)):
        return as_iri(declared, base)
    if not iris and graph is not None:
        iris = [as_iri(graph.entities[0].as_py(), base)]
    shared = common_prefix(iris or [""])
    namespace = shared[: max(map(shared.rfind, "/#:")) + 1].removesuffix("#")
    is_telling = namespace.strip("/").partition(":")[2] and is_iri(namespace)
    return namespace if is_telling and not shared.startswith(base) else base


def _declared(graph: KnowledgeGraph) -> str | None:
    """Of several, one that no other imports."""
    is_a, imports = positions(pa.array([RDF_TYPE, _OWL + "imports"]), graph.relations)
    (ontology,) = positions(pa.array([_OWL + "Ontology"]), graph.entities)
    heads, relations, tails = graph.triples.T
    found = np.setdiff1d(
        heads[(relations == is_a) & (tails == ontology)], tails[relations == imports]
    )
    return min(filter(is_iri, graph.entities.take(found).to_pylist()), default=None)
