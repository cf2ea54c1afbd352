"""What a graph says that its entities are: classes, properties, or terms that it only uses."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import Indices, KnowledgeGraph, positions
from kgalign.graph.rows import distinct_rows

# Each namespace as an IRI, and as the prefix that tables of triples abbreviate it to.
_RDF = r"(https?://www\.w3\.org/1999/02/22-rdf-syntax-ns#|rdf:)"
_RDFS = r"(https?://www\.w3\.org/2000/01/rdf-schema#|rdfs:)"
_OWL = r"(https?://www\.w3\.org/2002/07/owl#|owl:)"
_SKOS = r"(https?://www\.w3\.org/(2004/02/skos/core|2008/05/skos-xl)#|skos(xl)?:)"
_XSD = r"(https?://www\.w3\.org/2001/XMLSchema#|xsd:)"
BLANK_NODE = r"^_:|/\.well-known/genid/|#genid-?\d+$"
"""As a file spells one, or as the IRI that RDF 1.1 or the OWL API gives it in a dump."""
VOCABULARY_TERM = rf"^({_RDF}|{_RDFS}|{_OWL}|{_SKOS}|{_XSD})"
_RDF_TYPE = rf"^{_RDF}type$"
_INSTANCE_OF = rf"{_RDF_TYPE}|^(https?://www\.wikidata\.org/prop/direct/|wdt:)?P31$"
_METACLASS = rf"^({_OWL}|{_RDFS})Class$"
_PROPERTY_CLASS = rf"^({_OWL}|{_RDF})\w*Property$"
_BETWEEN_CLASSES = rf"^({_RDFS}subClassOf|{_OWL}(equivalentClass|disjointWith))$"
_BETWEEN_PROPERTIES = rf"^({_RDFS}subPropertyOf|{_OWL}(equivalentProperty|inverseOf))$"
_FROM_PROPERTY_TO_CLASS = rf"^{_RDFS}(domain|range)$"


class Kind(IntEnum):
    """What an entity is, as far as RDF and OWL tell."""

    INDIVIDUAL = 0
    CLASS = 1
    PROPERTY = 2
    AUXILIARY = 3
    """A blank node, an ontology's header, or a term of RDF, OWL, SKOS or XSD."""


class Classes(NamedTuple):
    """The classes that entities are said to be of."""

    names: pa.StringArray
    members: Indices
    """[n, 2], distinct and sorted: an entity, and the place of one of its classes in `names`."""


def _matching(texts: pa.StringArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(texts, pattern), dtype=bool)


def _edges(graph: KnowledgeGraph, pattern: str) -> Indices:
    """The (head, tail) of the edges whose relation matches."""
    return graph.triples[_matching(graph.relations, pattern)[graph.triples[:, 1]]][:, ::2]


def class_relations(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """Which relations lead from an entity to its class: rdf:type, and Wikidata's P31."""
    return _matching(graph.relations, _INSTANCE_OF)


def class_attributes(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """The same for attributes, as a table's class column is one."""
    return _matching(graph.attributes, _INSTANCE_OF)


def entity_kinds(graph: KnowledgeGraph) -> NDArray[np.int8]:
    """Each entity's `Kind`."""
    kinds = np.full(graph.num_entities, Kind.INDIVIDUAL, np.int8)
    typed, described = _edges(graph, _RDF_TYPE), _edges(graph, _FROM_PROPERTY_TO_CLASS)
    types, type_of = np.unique(typed[:, 1], return_inverse=True)
    names = graph.entities.take(types)
    for classes in (
        types,
        typed[_matching(names, _METACLASS)[type_of], 0],
        _edges(graph, _BETWEEN_CLASSES),
        described[:, 1],
    ):
        kinds[classes] = Kind.CLASS
    for properties in (
        typed[_matching(names, _PROPERTY_CLASS)[type_of], 0],
        _edges(graph, _BETWEEN_PROPERTIES),
        described[:, 0],
    ):
        kinds[properties] = Kind.PROPERTY
    kinds[typed[_matching(names, rf"^{_OWL}Ontology$")[type_of], 0]] = Kind.AUXILIARY
    kinds[_matching(graph.entities, f"{BLANK_NODE}|{VOCABULARY_TERM}")] = Kind.AUXILIARY
    return kinds


def entity_classes(graph: KnowledgeGraph) -> Classes:
    """The classes that edges give, and those of a table's class column, which are values."""
    edges = _edges(graph, _INSTANCE_OF)
    stated = class_attributes(graph)[graph.literals["attribute"].to_numpy()]
    values = graph.literals.select(["entity", "value"]).filter(stated).drop_null()
    spelt = pa.concat_arrays([graph.entities.take(edges[:, 1]), values["value"].combine_chunks()])
    names = spelt.unique().sort()
    owners = np.concatenate([edges[:, 0], values["entity"].to_numpy()])
    return Classes(names, distinct_rows([owners, positions(spelt, names)])[0])
