"""Several sources as one graph, in which any two entities may be the same."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from kgalign.graph.knowledge_graph import KnowledgeGraph, Sources, positions
from kgalign.graph.pruning import subgraph
from kgalign.graph.rows import distinct_rows


def pool(graphs: Mapping[str, KnowledgeGraph]) -> KnowledgeGraph:
    """The graphs side by side. Each must have its `names` filled in.

    No entities are merged, even if two sources spell an identifier alike. Relations and attributes
    of the same name are one, so that 50 files with the same columns have few fields to learn.
    """
    parts = list(graphs.values())
    relations, attributes = (
        pa.concat_arrays([getattr(graph, words) for graph in parts]).unique()
        for words in ("relations", "attributes")
    )
    sizes = [graph.num_entities for graph in parts]
    triples, tables = [], []
    for graph, start in zip(parts, np.cumsum(sizes) - sizes, strict=True):
        heads, relation, tails = graph.triples.T
        triples.append(
            [heads + start, positions(graph.relations, relations)[relation], tails + start]
        )
        entity, attribute = (graph.literals[name].to_numpy() for name in ("entity", "attribute"))
        attribute = positions(graph.attributes, attributes)[attribute]
        literals = graph.literals.set_column(0, "entity", pa.array(entity + start))
        literals = literals.set_column(1, "attribute", pa.array(attribute))
        tables.append(literals.take(np.lexsort((attribute, entity))))
    return KnowledgeGraph(
        pa.concat_arrays([graph.entities for graph in parts]),
        relations,
        attributes,
        distinct_rows([np.concatenate(column) for column in zip(*triples, strict=True)])[0],
        pa.concat_tables(tables).combine_chunks(),
        names=pa.concat_arrays([graph.names for graph in parts]),
        naming={name: role for graph in parts for name, role in graph.naming.items()},
        tables={name: prefix for graph in parts for name, prefix in graph.tables.items()},
        sources=Sources(tuple(graphs), tuple(sizes)),
    )


def unpool(whole: KnowledgeGraph) -> dict[str, KnowledgeGraph]:
    """Each source's graph again."""
    assert whole.sources is not None
    source = whole.sources.of_entity
    return {name: subgraph(whole, source == n) for n, name in enumerate(whole.sources.names)}
