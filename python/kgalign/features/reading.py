"""Which of a graph's literals are compared as values."""

from dataclasses import replace

import numpy as np

from kgalign.features.names import name_attributes
from kgalign.features.positions import spelt_positions
from kgalign.features.values import Habits, Values, parse_values
from kgalign.graph import KnowledgeGraph
from kgalign.graph.ontology import class_attributes


def read_values(graph: KnowledgeGraph, names: bool, habits: Habits | None = None) -> Values:
    """All but classes and positions. Without `names`, labels don't count either."""
    skipped = class_attributes(graph) | (False if names else name_attributes(graph))
    skipped = skipped[graph.literals["attribute"].to_numpy()]
    skipped |= np.isfinite(
        spelt_positions(graph.literals["value"].combine_chunks().fill_null(""))[:, 0]
    )
    rows = np.flatnonzero(~skipped)
    values = parse_values(graph.literals.take(rows) if skipped.any() else graph.literals, habits)
    return replace(values, rows=rows[values.rows])
