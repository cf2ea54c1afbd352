"""Graphs in tables: triples, attribute triples, and files that mix the two."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.graph.builder import Draft, Mask, SortOut
from kgalign.io.columns import RELATION_WORDS, SERIAL, Columns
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
        "relationtype edge edgetype variable type label key p r",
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
_KEY = re.compile(r"(?i)(.*[\W_])?(id|identifier|key|uri|iri)|(?-i:.*[a-z]I[dD])")
_SAMPLE_ROWS = 100_000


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
    table = Table(source, _ATTRIBUTE_TRIPLES, log, dialect=dialect, called=called)
    for rows in _batches(table) if dialect else _checked(table, values=True):
        if dialect:  # The layouts quote no identifiers, but some values.
            rows = rows.set_column(2, "tail", unquote(contiguous(rows["tail"])))
        _add_values(rows, builder)


def add_mixed_triples(
    source: Source, builder: GraphBuilder, log: Log, guess: bool
) -> SortOut | None:
    """Read a user's table of triples, where a row with a datatype or a language is a value.

    To `guess` which other rows are values takes all of them, so that step is returned.
    """
    table = Table(source, _MIXED if guess else TRIPLES, log, called=f"the {builder.side} table")
    for rows in _checked(table, values=False):
        tails = identifiers(rows["tail"])
        is_value = is_annotated(tails)
        for role in TRIPLES.optional.keys() & rows.column_names:
            is_value |= ~is_empty(rows[role])
        if is_value.any():
            _add_values(rows.filter(is_value), builder)
            rows, tails = rows.filter(~is_value), tails.filter(~is_value)
        builder.add_edges(identifiers(rows["head"]), identifiers(rows["relation"]), tails)
    return partial(_sort_out, table, log) if guess else None


def _batches(table: Table) -> Iterator[pa.Table]:
    return track(table, f"Reading {table.name}")


def _add_values(rows: pa.Table, builder: GraphBuilder) -> None:
    extras = {role: rows[role] for role in TRIPLES.optional if role in rows.column_names}
    owners, attributes = identifiers(rows["head"]), identifiers(rows["relation"])
    builder.add_literals(owners, attributes, *literals(rows["tail"], **extras))


def _checked(table: Table, values: bool) -> Iterator[pa.Table]:
    """The batches of a user's table. With no header that we know, the first must look right."""
    batches, first = _batches(table), []
    for rows in batches:
        first.append(rows)
        if sum(map(len, first)) >= _SAMPLE_ROWS:
            break
    if first and not table.header:
        _check_shape(table, pa.concat_tables(first), values)
    yield from first
    yield from batches


def _check_shape(table: Table, rows: pa.Table, values: bool) -> None:
    """Refuse three columns that aren't head, relation, tail."""
    heads, middles, tails = (pc.unique(rows[role]) for role in TRIPLES.required)
    advice = "a header that names the columns: head, relation, tail."
    top = table.top[:3]
    if len(top) == 3 and not any(map(SERIAL.search, top[1:])):
        repeats = pc.sum(pc.equal(rows["relation"], top[1]), min_count=0).as_py()
        is_heading = repeats <= 1 and top[1].lower() not in RELATION_WORDS
        # Records have a row each, and seldom refer to one another.
        records = len(heads) >= max(3, 0.9 * len(rows)) and len(middles) > 1
        records = records and not pc.any(pc.is_in(tails, heads)).as_py()
        if is_heading and (records or (_KEY.fullmatch(top[0]) and len(rows) > repeats)):
            raise InputError(
                f"{table.name}: this looks like a table with a column for each attribute "
                f"({', '.join(top)[:120]!r}), not like triples. Give each cell a row of its own "
                f"(entity, attribute, value), as pandas' melt does. "
                f"If they are triples, use {advice}"
            )
    most = 0.9 * len(rows) if values else min(0.9 * len(rows), 3 * len(tails))
    if len(middles) >= 20 and len(middles) > most:
        raise InputError(
            f"{table.name}: the second column should be the relation, but it has "
            f"{len(middles):,} different values in {len(rows):,} rows. If each column is an "
            f"attribute, give each cell a row of its own. Otherwise, add {advice}"
        )


def _sort_out(table: Table, log: Log, draft: Draft) -> tuple[Mask, Mask]:
    """Which rows join two entities, and which have a value in their last cell."""
    is_value = _find_values(draft, table.header.get("tail", "").lower() in ("value", "literal"))
    no_tail = is_empty(draft.entities)[draft.tails] & ~is_value
    if no_tail.any():
        row = no_tail.argmax()
        example = f"{draft.entities[draft.heads[row]]} {draft.relations[draft.relation[row]]}"
        if no_tail.mean() > 0.5:
            raise InputError(f"{table.name}: most rows have an empty cell, such as {example!r}.")
        log.set_aside(SetAside(table.name, "rows with an empty cell", int(no_tail.sum()), example))
    if is_value.any():
        attributes = sorted(draft.relations.take(pc.unique(draft.relation[is_value])).to_pylist())
        log.note(
            f"{is_value.sum():,} rows hold values, not entities: "
            + ", ".join(map(repr, attributes[:8]))
            + (f" and {len(attributes) - 8:,} more" if len(attributes) > 8 else "")
        )
    return ~(is_value | no_tail), is_value


def _find_values(draft: Draft, called_values: bool) -> Mask:
    """A value is never a row's head, and is spelt unlike the heads. In doubt, it is an entity."""
    entities, relations, tails = draft.entities, draft.relation, draft.tails
    is_head = np.zeros(len(entities), bool)
    is_head[draft.heads] = is_head[draft.owners] = True
    could_be = ~is_head
    could_be[could_be] = ~matches(entities.filter(could_be), _IRI)
    if not could_be.any():
        return np.zeros(len(tails), bool)
    heads = entities.filter(is_head)
    if called_values or matches(heads, _IRI).all():
        return could_be[tails]

    unlike_heads = np.zeros(len(entities), bool)
    if shapes := [shape for shape in _VALUE_SHAPES if matches(heads, shape).mean() < 0.01]:
        unlike_heads[could_be] = matches(entities.filter(could_be), "|".join(shapes))
    naming = matches(draft.relations, _NAMING)[relations]
    votes = np.where(unlike_heads[tails] | (naming & could_be[tails]), 1, -1)
    votes[is_empty(entities)[tails]] = 0
    return (np.bincount(relations, votes) > 0)[relations]
