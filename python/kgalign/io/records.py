"""Graphs in tables that have a row for each entity, and a column for each attribute."""

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.graph.builder import Mask
from kgalign.io import kgtk
from kgalign.io.cells import Part
from kgalign.io.foreign_keys import ForeignKeys, prefixed
from kgalign.io.log import Log
from kgalign.io.rows import enter, listed
from kgalign.io.schema import EDGE_ROLES, ENDS, UNNAMED_RELATION
from kgalign.io.terms import contiguous, identifiers, is_empty, literals


def add_records(part: Part, foreign: ForeignKeys, builder: GraphBuilder, log: Log) -> None:
    schema, cells, name = part.schema, part.cells, part.table.name
    log.set_aside(*cells.log.summary().set_aside)
    is_edge = _add_edge_rows(part, builder)
    is_entity = ~is_empty(part.keys) & ~is_edge
    if (keyless := ~is_entity & ~is_edge).any():
        line, key = cells.lines[keyless.argmax()], ", ".join(map(repr, schema.key or ()))
        if keyless.sum() > is_entity.sum():
            raise InputError(f"{name}:{line}: the key {key} is empty here, and in most rows.")
        log.set_aside(SetAside(name, "rows with no key", int(keyless.sum()), f"line {line}"))

    def kept(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return column if is_entity.all() else column.filter(is_entity)

    entities = contiguous(prefixed(schema.prefix, kept(part.keys)))
    references = schema.named("reference")
    for column in schema.named("name", "value", "class", "reference"):
        if column not in cells.columns:
            raise InputError(f"{name}: the column {column!r} is not text. Have it ignored.")
    for column in references:
        rows, keys = part.values(kept(cells.columns[column]), schema.columns[column])
        tails = foreign.follow(part, column, keys, cells.lines[is_entity][rows])
        heads = entities.take(rows).filter(tails.is_valid())
        builder.add_edges(heads, pa.repeat(schema.attribute(column), len(heads)), tails.drop_null())
    values = {
        column: kept(cells.columns[column]) for column in schema.named("name", "value", "class")
    }
    _add_values(part, values, entities, builder)

    counts = {"entities": len(entities)} | ({"edges": int(is_edge.sum())} if is_edge.any() else {})
    notes = listed("key", schema.key or ()) or ["no key: a row is known by its number, from 1"]
    for role, called in {"name": "name", "class": "class", "reference": "references"}.items():
        notes += listed(called, schema.named(role))
    notes += listed("values", schema.named("value")) + listed(
        "columns not used", schema.named("ignored")
    )
    enter(part.table, schema.layout, counts, notes, log)


def _add_edge_rows(part: Part, builder: GraphBuilder) -> Mask:
    """Add the rows that have a head and a tail, and say which those are."""
    schema, columns = part.schema, part.cells.columns
    if schema.rows == "entities":
        return np.zeros(len(part.keys), bool)
    found = {role: columns[name] for role in EDGE_ROLES for name in schema.named(role)}
    is_edge = ~is_empty(found["head"]) & ~is_empty(found["tail"])
    heads, tails = (
        prefixed(schema.prefix, identifiers(found[end].filter(is_edge))) for end in ENDS
    )
    relations = found.get("relation", pa.repeat(UNNAMED_RELATION, len(is_edge)))
    builder.add_edges(heads, relations.filter(is_edge), tails)
    return is_edge


def _add_values(
    part: Part, columns: dict[str, pa.ChunkedArray], entities: pa.Array, builder: GraphBuilder
) -> None:
    schema, plain = part.schema, []
    for name, cells in columns.items():
        column, attribute = schema.columns[name], schema.attribute(name)
        if schema.literals == "plain" and cells.type == pa.string() and not column.separator:
            plain.append((attribute, cells))
            continue
        rows, values = part.values(cells, column)
        spelt = {"kgtk": kgtk.literals, "rdf": literals}.get(schema.literals, lambda text: (text,))
        builder.add_literals(entities.take(rows), pa.repeat(attribute, len(rows)), *spelt(values))
    builder.add_entities(entities, plain)
