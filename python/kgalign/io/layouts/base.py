"""What every layout's reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kgalign.graph import GraphBuilder, KnowledgeGraph
from kgalign.graph.builder import SortOut
from kgalign.io.log import Log


@dataclass(frozen=True)
class Benchmark:
    """Two graphs, and the files that go with them."""

    left: KnowledgeGraph
    right: KnowledgeGraph
    links: list[Path] = field(default_factory=list)
    """With a split, the links here that are in neither of its parts are for testing."""
    seed_links: list[Path] = field(default_factory=list)
    validation_links: list[Path] = field(default_factory=list)
    reversed_links: list[Path] = field(default_factory=list)
    """Like `links`, but from right to left."""
    images: Path | tuple[Path | None, Path | None] | None = None
    numbers: tuple[pa.Array, pa.Array] | None = None
    """Each entity's numeric id as text, where the layout's other files go by those."""


def build(builder: GraphBuilder, log: Log, sort_out: SortOut | None = None) -> KnowledgeGraph:
    graph, repeats = builder.build(sort_out)
    log.set_aside(*repeats)
    return graph
