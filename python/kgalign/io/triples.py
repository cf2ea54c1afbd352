"""Graphs in tables: triples, attribute triples, and files that mix the two."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, Indices, KnowledgeGraph, SetAside, Side
from kgalign.io.columns import Columns
from kgalign.io.delimited import Dialect
from kgalign.io.log import Log
from kgalign.io.tables import Source, Table
from kgalign.io.terms import (
    SCHEME,
    contiguous,
    identifiers,
    is_annotated,
    is_empty,
    literals,
    matches,
    unquote,
)
from kgalign.progress import track

TRIPLES = Columns(
    "triples",
    required={
        "head": "head subject source from src subj sub headentity entity1 entity node1 s h id",
        "relation": "relation predicate property attribute relationship rel pred prop attr "
        "relationtype edge edgetype type label key p r",
        "tail": "tail object target to dst obj tailentity entity2 node2 value literal o t",
    },
    optional={"datatype": "datatype", "language": "language lang"},
    guess_header=True,
)
_MIXED = replace(TRIPLES, may_be_empty=("tail",))
_ATTRIBUTE_TRIPLES = replace(_MIXED, rows_are="attribute triples")

_IRI = rf"^({SCHEME}//|urn:|_:)"
_VALUE_SHAPES = (
    r"^[-+]?(0|[1-9]\d*)$",  # Whole numbers. With a leading zero it is a code, such as 007.
    r"^[-+$€£]?\d+[-/.,:'’eE][-+/.,:'’\d#eETZ]*\d[#%Z-]*$",  # Other numbers, and dates.
    r"[\s\p{Zs}]",  # Several words.
)
_NAMING = r"(?i)(name|label|title|description|comment)$"


def add_triples(
    source: Source, builder: GraphBuilder, log: Log, dialect: Dialect | None = None
) -> None:
    """Read a table in which every row joins two entities."""
    for rows in _batches(Table(source, TRIPLES, log, dialect=dialect)):
        builder.add_edges(*(identifiers(rows[role]) for role in TRIPLES.required))


def add_attribute_triples(
    source: Source, builder: GraphBuilder, log: Log, dialect: Dialect | None = None
) -> None:
    """Read a table in which every row gives an entity a value."""
    called = f"the {builder.side} table of attributes"
    for rows in _batches(Table(source, _ATTRIBUTE_TRIPLES, log, dialect=dialect, called=called)):
        if dialect:  # The layouts quote no identifiers, but some values.
            rows = rows.set_column(2, "tail", unquote(contiguous(rows["tail"])))
        _add_values(rows, builder)


def add_mixed_triples(source: Source, builder: GraphBuilder, log: Log, guess: bool) -> Table:
    """Read a user's table of triples, where a row with a datatype or a language is a value.

    To `guess` later which other rows are values, those with an empty last cell are kept.
    """
    table = Table(source, _MIXED if guess else TRIPLES, log, called=f"the {builder.side} table")
    for rows in _batches(table):
        tails = identifiers(rows["tail"])
        is_value = is_annotated(tails)
        for role in TRIPLES.optional.keys() & rows.column_names:
            is_value |= ~is_empty(rows[role])
        if is_value.any():
            _add_values(rows.filter(is_value), builder)
            rows, tails = rows.filter(~is_value), tails.filter(~is_value)
        builder.add_edges(identifiers(rows["head"]), identifiers(rows["relation"]), tails)
    return table


def _batches(table: Table) -> Iterator[pa.Table]:
    return track(table, f"Reading {table.name}")


def _add_values(rows: pa.Table, builder: GraphBuilder) -> None:
    extras = {role: rows[role] for role in TRIPLES.optional if role in rows.column_names}
    owners, attributes = identifiers(rows["head"]), identifiers(rows["relation"])
    builder.add_literals(owners, attributes, *literals(rows["tail"], **extras))


def check_column_order(graph: KnowledgeGraph, table: Table) -> None:
    """With no header to go by, refuse a table whose second column can't be the relation."""
    if table.header or graph.num_relations < 20:
        return
    tails = int(np.count_nonzero(np.bincount(graph.triples[:, 2])))
    if graph.num_relations > min(0.9 * len(graph.triples), 3 * tails):
        raise InputError(
            f"{table.name}: the second column should be the relation, but it has "
            f"{graph.num_relations:,} different values in {len(graph.triples):,} rows. "
            "Add a header that names the columns: head, relation, tail."
        )


def separate_values(graph: KnowledgeGraph, table: Table, side: Side, log: Log) -> KnowledgeGraph:
    """Turn the triples whose last cell is a value, and not an entity, into attribute triples."""
    is_value = _find_values(graph, table.header.get("tail", "").lower() in ("value", "literal"))
    no_tail = is_empty(graph.entities)[graph.triples[:, 2]] & ~is_value
    if not is_value.any() and not no_tail.any():
        return graph

    def spelt(triples: Indices) -> list[pa.Array]:
        words = (graph.entities, graph.relations, graph.entities)
        return [text.take(column) for text, column in zip(words, triples.T, strict=True)]

    if no_tail.any():
        example = " ".join(text[0].as_py() for text in spelt(graph.triples[no_tail])[:2])
        if no_tail.mean() > 0.5:
            raise InputError(f"{table.name}: most rows have an empty cell, such as {example!r}.")
        log.set_aside(SetAside(table.name, "rows with an empty cell", int(no_tail.sum()), example))
    builder = GraphBuilder(side)
    old = graph.literals
    builder.add_literals(
        graph.entities.take(old["entity"]),
        graph.attributes.take(old["attribute"]),
        *old.columns[2:],
    )
    for start in range(0, len(graph.triples), 1 << 20):
        part = slice(start, start + (1 << 20))
        builder.add_edges(*spelt(graph.triples[part][~(is_value | no_tail)[part]]))
        builder.add_literals(*spelt(graph.triples[part][is_value[part]]))
    if is_value.any():
        attributes = sorted(graph.relations.take(pc.unique(graph.triples[is_value, 1])).to_pylist())
        log.note(
            f"{is_value.sum():,} rows hold values, not entities: "
            + ", ".join(map(repr, attributes[:8]))
            + (f" and {len(attributes) - 8:,} more" if len(attributes) > 8 else "")
        )
    return builder.build()[0]


def _find_values(graph: KnowledgeGraph, called_values: bool) -> np.ndarray:
    """A value is never a row's head, and is spelt unlike the heads. In doubt, it is an entity."""
    heads, relations, tails = graph.triples.T
    is_head = np.zeros(graph.num_entities, bool)
    is_head[heads] = is_head[graph.literals["entity"].to_numpy()] = True
    could_be = ~is_head
    could_be[could_be] = ~matches(graph.entities.filter(could_be), _IRI)
    if not could_be.any():
        return np.zeros(len(tails), bool)
    # The order of the entities is a shuffle, so the first are a fair sample.
    sample = graph.entities.take(np.flatnonzero(is_head)[:10_000])
    if called_values or matches(sample, _IRI).all():
        return could_be[tails]

    unlike_heads = np.zeros(graph.num_entities, bool)
    for shape in _VALUE_SHAPES:
        if matches(sample, shape).mean() < 0.01:
            unlike_heads[could_be] |= matches(graph.entities.filter(could_be), shape)
    naming = matches(graph.relations, _NAMING)[relations]
    votes = np.where(unlike_heads[tails] | (naming & could_be[tails]), 1, -1)
    votes[is_empty(graph.entities)[tails]] = 0
    return (np.bincount(relations, votes) > 0)[relations]
