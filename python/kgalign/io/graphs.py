"""Reading one graph, from whichever kind of source the user has."""

from dataclasses import dataclass, replace

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, KnowledgeGraph, SetAside, Side
from kgalign.graph.knowledge_graph import Naming
from kgalign.io import rdf
from kgalign.io.cells import Part
from kgalign.io.foreign_keys import ForeignKeys
from kgalign.io.inference.source import propose
from kgalign.io.layouts import mmkg
from kgalign.io.layouts.base import build
from kgalign.io.limits import within_text_limit
from kgalign.io.log import Log
from kgalign.io.records import add_records
from kgalign.io.schema import UNNAMED_RELATION, Choices
from kgalign.io.sources import Contents, open_source
from kgalign.io.tables import SourceLike
from kgalign.io.triples import TripleReader, kgtk_edge_ids


@dataclass(frozen=True)
class Reading:
    """How a source was read, or would be once the `doubts` are settled."""

    graph: KnowledgeGraph | None
    parts: list[Part]
    relations: dict[str, str]
    doubts: list[str]

    def settled(self, option: str) -> KnowledgeGraph:
        """The graph. Refuses one that leaves a doubt, naming the `option` that takes a schema."""
        if self.graph is None:
            raise InputError(
                f"{self.doubts[0]} in a schema, which `kgalign inspect` prints for you to edit and "
                f"{option} takes."
            )
        return self.graph


def read_graph(
    source: SourceLike,
    attributes: SourceLike | None,
    choices: Choices,
    side: Side,
    log: Log,
    option: str = "",
) -> KnowledgeGraph:
    """Read a graph, with any table of attributes beside it. Refuses one that leaves a doubt.

    `option` is the one that takes its schema, unless that is its side's.
    """
    return read_source(source, attributes, choices, side, log).settled(option or f"--{side}-schema")


@within_text_limit()
def read_source(
    source: SourceLike, attributes: SourceLike | None, choices: Choices, side: Side, log: Log
) -> Reading:
    builder = GraphBuilder(side)
    if folder := mmkg.graph_folder(source):
        mmkg.add_graph(folder, builder, log)
        contents = Contents(str(folder))
    else:
        contents = open_source(source, f"the {side} table", log)
    beside = None
    if attributes is not None:
        beside = open_source(attributes, f"the {side} table of attributes", log)
    return read_contents(contents, beside, choices, builder, log)


def read_contents(
    contents: Contents, beside: Contents | None, choices: Choices, builder: GraphBuilder, log: Log
) -> Reading:
    """The same, of a source that is open."""
    parts = propose(contents, beside, choices)
    if doubts := [doubt for part in parts for doubt in part.schema.doubts]:
        return Reading(None, parts, choices.relations, doubts)

    for place, file in contents.rdf.items():
        rdf.add_rdf(file, builder, log, place)
    foreign = ForeignKeys(parts, log)
    triples = TripleReader(builder, foreign, log, choices.relations, guess=beside is None)
    naming: dict[str, Naming] = {}
    edge_ids = kgtk_edge_ids(parts)
    for part in parts:
        if part.schema.rows == "ignored":
            log.set_aside(SetAside(contents.name, "tables that are ignored", 1, part.table.name))
        elif part.schema.has_entities:
            add_records(part, foreign, builder, log)
            naming |= part.schema.naming()
        else:
            relation = part.table.stem if len(contents.tables) > 1 else UNNAMED_RELATION
            triples.read(part, relation, bool(beside and part.table in beside.tables), edge_ids)
    for place, file in beside.rdf.items() if beside else ():
        rdf.add_rdf(file, builder, log, place, anonymous="anonymous-beside")

    graph = build(builder, log, triples.sort_out)
    relations = triples.settle()
    schemas = {p.table.stem: p.schema.of_entities() for p in parts if p.schema.has_entities}
    tables = _prefixes(contents, parts)
    graph = replace(graph, naming=naming | triples.naming, tables=tables, schemas=schemas)
    for name in choices.relations.keys() - relations.keys():
        raise InputError(
            f"{choices.origin}: no triple of {contents.name} has the relation {name!r}."
        )
    if not graph.num_entities:
        raise InputError(f"{contents.name}: the graph is empty: it has no rows or triples.")
    return Reading(graph, parts, relations, [])


def _prefixes(contents: Contents, parts: list[Part]) -> dict[str, str]:
    """What sets each table's entities apart. A lone table has nothing to be set apart from."""
    if not contents.is_folder and len(parts) == 1:
        return {}
    schemas = {part.table.stem: part.schema for part in parts if part.schema.has_entities}
    return {table: schema.prefix for table, schema in schemas.items() if schema.prefix}
