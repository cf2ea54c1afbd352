"""Graphs, alignment tasks, and the generator of synthetic pairs."""

from kgalign.graph.builder import GraphBuilder
from kgalign.graph.knowledge_graph import (
    SIDES,
    Images,
    Indices,
    KnowledgeGraph,
    Side,
    positions,
)
from kgalign.graph.summary import SetAside, SourceRead, Summary
from kgalign.graph.synthetic import synthetic_pair
from kgalign.graph.task import SIGNALS, Task, distinct_links

__all__ = [
    "SIDES",
    "SIGNALS",
    "GraphBuilder",
    "Images",
    "Indices",
    "KnowledgeGraph",
    "SetAside",
    "Side",
    "SourceRead",
    "Summary",
    "Task",
    "distinct_links",
    "positions",
    "synthetic_pair",
]
