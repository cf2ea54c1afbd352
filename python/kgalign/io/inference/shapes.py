"""What a table's rows are: entities, edges or triples."""

from dataclasses import replace

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io import kgtk
from kgalign.io.inference import neo4j, statements, unnamed
from kgalign.io.inference.layout import (
    checked_preview,
    choose_dialect,
    distinct_names,
    find_header,
    headerless,
    is_header,
    top_line,
    with_header,
    without_header,
)
from kgalign.io.inference.statements import TRIPLES
from kgalign.io.schema import EDGE_ROLES, Dialect, Layout, TableChoices, TableSchema
from kgalign.io.tables import Preview, Table, TextTable
from kgalign.io.terms import is_annotated, matches

_DOUBLED_QUOTE = r'^"(.*[^\\])?"".*"$'
"""CSV's way to write a quote inside quotes. KGTK's is a backslash."""


def propose_shape(table: Table, choices: TableChoices, of_values: bool = False) -> TableSchema:
    """A schema with the layout, what the rows are, and the roles that the header itself states.

    `of_values` says that the table was given as attributes, and so is no list of edges.
    """
    wanted = choices.get("rows") or _implied_rows(choices)
    if wanted == "ignored":  # It may not even be a table.
        return TableSchema(without_header(Dialect(), 0), wanted)
    dialect = choose_dialect(table, TRIPLES, choices)
    preview = checked_preview(table, dialect)
    if not preview.rows:
        return unnamed.positional(without_header(dialect, 3), "triples")
    layout, sure = _layout(table, preview, choices, dialect)

    if (schema := neo4j.propose(layout)) is None:
        places = TRIPLES.named(layout.names) if sure else None
        if wanted == "entities":
            schema = _of_entities(preview, layout, sure)
        elif places:
            schema = statements.propose(table, layout, places, may_be_entities=not wanted)
        else:
            schema = unnamed.propose(table, layout, sure, wanted, of_values)
    if wanted and wanted != schema.rows:
        kept = {} if {wanted, schema.rows} - {"edges", "triples"} else schema.columns
        schema = TableSchema(schema.layout, wanted, kept)
    return _with_literals(table, preview, schema, choices)


def _implied_rows(choices: TableChoices) -> str | None:
    """What the rows must be, given the key and the roles that the user chose."""
    roles = {column.role for column in choices.get("columns", {}).values()}
    if roles.isdisjoint(EDGE_ROLES):
        return "entities" if "key" in choices else None
    return "triples" if "relation" in roles else None


def _layout(
    table: Table, preview: Preview, choices: TableChoices, dialect: Dialect
) -> tuple[Layout, bool]:
    """The layout, and whether it is sure. If not, its header is just the table's first row."""
    line: int | None
    sure = True
    if table.has_header is not None:
        line = 0 if table.has_header else None
    elif "header" in choices or "names" in choices:
        line = choices.get("header") or None
        if line and line not in preview.rows:
            raise InputError(f"{table.name}:{line}: the schema has the header here, but it is not.")
    elif neo4j.is_header(preview.rows[first := min(preview.rows)]):
        line = first
    elif found := find_header(table, preview, TRIPLES):
        line = found[0]
    else:
        line, sure = top_line(preview), False
    layout = headerless(table, dialect) if line is None else with_header(dialect, preview, line)
    if names := choices.get("names"):
        if not isinstance(table, TextTable) and len(names) != len(layout.names):
            raise InputError(f"{table.name}: it has {len(layout.names)} columns, not {len(names)}.")
        layout = replace(layout, names=distinct_names(names))
    return layout, sure


def _of_entities(preview: Preview, layout: Layout, sure: bool) -> TableSchema:
    """A table that the user calls one of entities, and whose first row may be data."""
    if not sure and layout.header is not None and not is_header(preview, layout.header):
        layout = without_header(layout.dialect, len(layout.names))
    return TableSchema(layout, "entities")


def _with_literals(
    table: Table, preview: Preview, schema: TableSchema, choices: TableChoices
) -> TableSchema:
    """The schema, with how its values are spelt."""
    layout = schema.layout
    cells = pa.array([cell for row in preview.below(layout.header) for cell in row], pa.string())
    is_kgtk = False
    if isinstance(table, TextTable) and layout.dialect.delimiter == "\t" and layout.header:
        raw = table.preview(replace(layout.dialect, quote=""))
        header = raw.rows.get(layout.header, [])
        if {"node1", "label", "node2"} <= set(header):  # Its heads are symbols, not numbers.
            is_kgtk = not all(map(str.isdigit, raw.column(header.index("node1"), layout.header)))
            spelt = pa.array([cell for row in raw.below(layout.header) for cell in row], "string")
            is_kgtk &= not (is_annotated(spelt) | matches(spelt, _DOUBLED_QUOTE)).any()
        is_kgtk = is_kgtk or bool(matches(cells, kgtk.OWN_LITERALS).any())
    is_rdf = not schema.has_entities or is_annotated(cells).any()
    schema.literals = choices.get("literals", "kgtk" if is_kgtk else "rdf" if is_rdf else "plain")
    if schema.literals == "kgtk" and "quote" not in choices:
        schema.layout = replace(layout, dialect=replace(layout.dialect, quote=""))
    return schema
