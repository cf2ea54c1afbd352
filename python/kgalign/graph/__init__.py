"""Graphs, alignment tasks, and the generator of synthetic pairs."""

from kgalign.graph.builder import GraphBuilder
from kgalign.graph.knowledge_graph import (
    SIDES,
    SIGNALS,
    Floats,
    Images,
    Indices,
    KnowledgeGraph,
    Side,
    Sources,
    positions,
)
from kgalign.graph.links import (
    among,
    both_ways,
    distinct_links,
    no_links,
    one_to_one,
    pair_keys,
    unlinked,
)
from kgalign.graph.summary import SetAside, SourceRead, Summary
from kgalign.graph.synthetic import synthetic_pair
from kgalign.graph.task import Task

__all__ = [
    "SIDES",
    "SIGNALS",
    "Floats",
    "GraphBuilder",
    "Images",
    "Indices",
    "KnowledgeGraph",
    "SetAside",
    "Side",
    "SourceRead",
    "Sources",
    "Summary",
    "Task",
    "among",
    "both_ways",
    "distinct_links",
    "no_links",
    "one_to_one",
    "pair_keys",
    "positions",
    "synthetic_pair",
    "unlinked",
]
