"""Taking statements out of a graph, so that it is as if its source had never held them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from kgalign.graph.builder import Mask
from kgalign.graph.knowledge_graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.graph.rows import distinct_rows
from kgalign.graph.vocabulary import Coded, in_order


def pruned(
    graph: KnowledgeGraph, side: Side, *, triples: Mask, literals: Mask, entities: Mask
) -> KnowledgeGraph:
    """The graph with only these triples and literals, their entities, and these entities.

    Everything is numbered as `GraphBuilder` would have, so that the order tells nothing of what was
    taken out. The graph must have no names or images yet.
    """

    def renumbered(words: pa.StringArray, *columns: Indices) -> Coded:
        return in_order([(words, [own.astype(np.int32) for own in columns])], SIDES.index(side))

    heads, relation, tails = graph.triples[triples].T
    values = graph.literals.filter(literals)
    owners, attribute = values["entity"].to_numpy(), values["attribute"].to_numpy()
    identifiers, ends = renumbered(graph.entities, heads, tails, owners, np.flatnonzero(entities))
    relations, (relation_codes,) = renumbered(graph.relations, relation)
    attributes, (attribute_codes,) = renumbered(graph.attributes, attribute)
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
