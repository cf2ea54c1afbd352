"""What every layout's reader returns."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from kgalign.graph import GraphBuilder, KnowledgeGraph
from kgalign.graph.builder import SortOut
from kgalign.io.inference.layout import Columns
from kgalign.io.inference.statements import TRIPLES
from kgalign.io.log import Log
from kgalign.io.rows import rows_of, with_cells
from kgalign.io.schema import Dialect
from kgalign.io.terms import contiguous, unquote
from kgalign.io.triples import add_edges, add_values
from kgalign.runtime.progress import track

EDGES = Columns("triples", TRIPLES.required, TRIPLES.optional)
_VALUES = replace(EDGES, rows_are="attribute triples", may_be_empty=("tail",))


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


def add_triples(path: Path, builder: GraphBuilder, log: Log, dialect: Dialect) -> None:
    """Read a file in which every row joins two entities."""
    for rows in track(rows_of(path, EDGES, log, dialect=dialect), f"Reading {path}"):
        add_edges(rows, builder)


def add_attribute_triples(path: Path, builder: GraphBuilder, log: Log, dialect: Dialect) -> None:
    """Read a file in which every row gives an entity a value."""
    for rows in track(rows_of(path, _VALUES, log, dialect=dialect), f"Reading {path}"):
        # The layouts quote no identifiers, but some values.
        add_values(with_cells(rows, "tail", unquote(contiguous(rows["tail"]))), builder)


def build(builder: GraphBuilder, log: Log, sort_out: SortOut | None = None) -> KnowledgeGraph:
    graph, repeats = builder.build(sort_out)
    log.set_aside(*repeats)
    return graph
