"""Taking statements or entities out of a graph."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from kgalign.graph.builder import Mask
from kgalign.graph.knowledge_graph import SIDES, Images, Indices, KnowledgeGraph, Side
from kgalign.graph.rows import distinct_rows
from kgalign.graph.vocabulary import Coded, in_order


def pruned(
    graph: KnowledgeGraph, side: Side, *, triples: Mask, literals: Mask, entities: Mask
) -> KnowledgeGraph:
    """The graph with only these triples and literals, their entities, and these entities.

    Everything is numbered as `GraphBuilder` would have, so that the order tells nothing of what was
    taken out. The graph must have no names or images yet.
    """

    def in_new_order(words: pa.StringArray, *columns: Indices) -> Coded:
        return in_order([(words, [own.astype(np.int32) for own in columns])], SIDES.index(side))

    heads, relation, tails = graph.triples[triples].T
    values = graph.literals.filter(literals)
    owners, attribute = values["entity"].to_numpy(), values["attribute"].to_numpy()
    identifiers, ends = in_new_order(graph.entities, heads, tails, owners, np.flatnonzero(entities))
    relations, (relation_codes,) = in_new_order(graph.relations, relation)
    attributes, (attribute_codes,) = in_new_order(graph.attributes, attribute)
    values = values.set_column(0, "entity", pa.array(ends[2], pa.int64()))
    values = values.set_column(1, "attribute", pa.array(attribute_codes, pa.int64()))
    return replace(
        graph,
        entities=identifiers,
        relations=relations,
        attributes=attributes,
        triples=distinct_rows([ends[0], relation_codes, ends[1]])[0],
        # The sort is stable, so the values of one entity's attribute keep their order.
        literals=values.take(np.lexsort((attribute_codes, ends[2]))),
    )


def renumbered(kept: Mask, entities: Indices) -> Indices:
    """These entities' numbers in the `subgraph`."""
    return (np.cumsum(kept) - 1)[entities]


def subgraph(graph: KnowledgeGraph, kept: Mask) -> KnowledgeGraph:
    """All that the graph says of the kept entities. Renumbering keeps its rows sorted."""
    heads, relation, tails = graph.triples[kept[graph.triples[:, ::2]].all(axis=1)].T
    relations, relation = np.unique(relation, return_inverse=True)
    literals = graph.literals.filter(kept[graph.literals["entity"].to_numpy()])
    attributes, attribute = np.unique(literals["attribute"].to_numpy(), return_inverse=True)
    indices = {"entity": renumbered(kept, literals["entity"].to_numpy()), "attribute": attribute}
    images = graph.images
    if images is not None:
        shown = kept[images.rows]
        images = Images(renumbered(kept, images.rows[shown]), images.vectors[shown])
    return replace(
        graph,
        entities=graph.entities.filter(kept),
        relations=graph.relations.take(relations),
        attributes=graph.attributes.take(attributes),
        triples=np.column_stack([renumbered(kept, heads), relation, renumbered(kept, tails)]),
        literals=pa.table({name: literals[name] for name in literals.column_names} | indices),
        names=None if graph.names is None else graph.names.filter(kept),
        images=images,
        sources=None,
    )
