"""A graph in which the nodes that only serve to describe an entity have become part of it.

An address in a blank node, an OWL restriction and a SKOS-XL label say something about the one
entity that points to them. Their values and edges become that entity's own, under a path such as
`address > city`. Entities keep their numbers, and so do the graph's relations and attributes.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.features.names import STEP, SYNONYM, entity_names
from kgalign.graph import Indices, KnowledgeGraph, Task
from kgalign.graph.knowledge_graph import Naming
from kgalign.graph.ontology import BLANK_NODE, Kind, class_relations, entity_kinds
from kgalign.graph.rows import distinct_rows
from kgalign.io.terms import LABEL, matches

_MAX_DEPTH = 4  # a longer chain is a list or a structure of its own, and its nodes are compared
_LABEL_TEXT = rf"{LABEL}|(?i)[/#:](literalForm|value)$"


def named(task: Task) -> Task:
    """The task with each graph's `names` filled in by `entity_names`, from label nodes too."""
    return replace(task, left=with_names(task.left), right=with_names(task.right))


def with_names(graph: KnowledgeGraph) -> KnowledgeGraph:
    """The same for one graph. A pool's sources were named apart, by their own schemas."""
    return graph if graph.sources else replace(graph, names=entity_names(fold(graph)[0]))


def fold(graph: KnowledgeGraph) -> tuple[KnowledgeGraph, NDArray[np.bool_]]:
    """The graph with its dependent nodes folded into their owners, and which nodes those are."""
    naming = matches(graph.relations, f"{LABEL}|{SYNONYM}")
    owner, path, paths = _owners(graph, naming)
    folded = path >= 0
    if not folded.any():
        return graph, folded

    heads, relation, tails = graph.triples.T
    # A dependent node's class and an OWL restriction's property are the same for all on a path.
    telling = ~class_relations(graph)[relation] & (entity_kinds(graph)[tails] != Kind.PROPERTY)
    lifted = folded[heads] & ~folded[tails] & telling
    relations, renamed = _extended(graph.relations, paths, path[heads[lifted]], relation[lifted])
    kept = graph.triples[~folded[heads] & ~folded[tails]]
    moved = np.column_stack([owner[heads[lifted]], renamed, tails[lifted]])

    entity, attribute = (graph.literals[name].to_numpy().copy() for name in ("entity", "attribute"))
    rows = np.flatnonzero(folded[entity])
    steps = path[entity[rows]]
    is_name = matches(graph.attributes, _LABEL_TEXT)[attribute[rows]]
    is_name &= np.isin(paths, graph.relations.filter(naming))[steps]
    attributes, attribute[rows] = _extended(graph.attributes, paths, steps, attribute[rows])
    entity[rows] = owner[entity[rows]]
    literals = graph.literals.set_column(0, "entity", pa.array(entity))
    literals = literals.set_column(1, "attribute", pa.array(attribute))

    labels = set(attribute[rows[is_name]].tolist())
    roles: dict[str, Naming] = {
        attributes[number].as_py(): "name" if number in labels else "value"
        for number in range(graph.num_attributes, len(attributes))
    }
    return replace(
        graph,
        relations=relations,
        attributes=attributes,
        triples=distinct_rows([*np.concatenate([kept, moved]).T])[0],
        literals=literals.take(np.lexsort((attribute, entity))),
        naming={**graph.naming, **roles},
    ), folded


def _owners(
    graph: KnowledgeGraph, naming: NDArray[np.bool_]
) -> tuple[Indices, Indices, pa.StringArray]:
    """Each node's owner and the number of its path from there, or itself and -1; and the paths."""
    size = graph.num_entities
    heads, relation, tails = graph.triples.T
    parent, via = np.zeros((2, size), np.int64)
    parent[tails], via[tails] = heads, relation
    parents = np.bincount(tails, minlength=size)
    one_parent = (parents > 0) & (np.bincount(tails, heads != parent[tails], size) == 0)
    is_leaf = np.bincount(heads, ~class_relations(graph)[relation], size) == 0
    has_values = np.bincount(graph.literals["entity"].to_numpy(), minlength=size) > 0
    is_label = is_leaf & has_values & np.append(naming, False)[via]
    # A label that other entities also have is a node of its own, so that its relation is no name.
    alone = np.bincount(relation, one_parent[tails], graph.num_relations)
    is_label &= np.append(2 * alone > np.bincount(relation, minlength=len(alone)), False)[via]
    dependent = one_parent & (matches(graph.entities, BLANK_NODE) | is_label)

    owner, path, paths = np.arange(size), np.full(size, -1), pa.array([], pa.string())
    level = np.flatnonzero(dependent & ~dependent[parent])
    for depth in range(_MAX_DEPTH):
        spelt = graph.relations.take(via[level])
        if depth:
            spelt = pc.binary_join_element_wise(paths.take(path[parent[level]]), spelt, STEP)
        encoded = spelt.dictionary_encode()
        owner[level], path[level] = owner[parent[level]], len(paths) + encoded.indices.to_numpy()
        paths = pa.concat_arrays([paths, encoded.dictionary])
        level = np.flatnonzero(dependent & np.isin(parent, level))
    return owner, path, paths


def _extended(
    names: pa.StringArray, paths: pa.StringArray, path: Indices, last: Indices
) -> tuple[pa.StringArray, Indices]:
    """The names and each path that ends in one of them, and where these paths now stand."""
    keys, number = np.unique(path << 32 | last, return_inverse=True)
    added = pc.binary_join_element_wise(paths.take(keys >> 32), names.take(keys & 0xFFFFFFFF), STEP)
    return pa.concat_arrays([names, added]), len(names) + number
