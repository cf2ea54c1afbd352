"""The schemas of all the tables of one source, which may refer to one another."""

import re
from collections import defaultdict
from dataclasses import replace

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.cells import Part
from kgalign.io.inference import keys, neo4j, words
from kgalign.io.inference.foreign_keys import propose_references
from kgalign.io.inference.identifiers import is_kgx, propose_prefixes
from kgalign.io.inference.references import naming
from kgalign.io.inference.roles import propose_names_and_classes
from kgalign.io.inference.shapes import propose_shape
from kgalign.io.schema import UNSURE, Choices, Column, TableChoices, TableSchema, overrule
from kgalign.io.sources import Contents
from kgalign.io.tables import Table, TextTable

_HEADER_FILE = re.compile(r"(?i)(.+?)[-_.]?headers?")
_SINGLE_VALUED = ("name", "description")
"""In KGX, any other column may hold a list."""


def propose(contents: Contents, attributes: Contents | None, choices: Choices) -> list[Part]:
    """How to read each table. What the user has chosen is followed, and not inferred."""
    beside = attributes.tables if attributes else []
    for table in beside:
        if table.stem in {other.stem for other in contents.tables}:
            table.stem = f"{table.stem} attributes"
    _check_names(contents, [*contents.tables, *beside], choices)
    chosen = {table.stem: choices.of(table.stem) for table in contents.tables}
    chosen |= {table.stem: choices.tables.get(table.stem, {}) for table in beside}
    _share_headers(contents.tables, chosen)

    parts = []
    for table in (*contents.tables, *beside):
        schema = propose_shape(table, chosen[table.stem], of_values=table in beside)
        is_free = len(contents.tables) > 1 or contents.is_folder
        if is_free and "rows" not in chosen[table.stem] and _is_aside(table, schema):
            schema = TableSchema(schema.layout, "ignored")
        overrule(schema, chosen[table.stem], table.name)
        parts.append(Part(table, schema))
    used = [part for part in parts if part.schema.rows not in ("ignored", UNSURE)]
    entities = [part for part in used if part.schema.has_entities]

    for part in entities:
        _propose_columns(part, chosen[part.table.stem], used)
        part.schema.prefix = chosen[part.table.stem].get("prefix", "")
    own = [part for part in used if part.table not in beside]
    free = [p for p in own if p.schema.has_entities and "prefix" not in chosen[p.table.stem]]
    propose_prefixes(contents, own, free)
    settled = [part for part in entities if part.schema.key is not None]
    propose_references(settled, used, chosen)
    if len(settled) < len(entities) or any(part.schema.rows == UNSURE for part in parts):
        _wait_for_keys(settled, chosen)
    for part in entities:
        if part.schema.has_entities:
            stated = chosen[part.table.stem].get("columns", {})
            propose_names_and_classes(
                part, [n for n in part.schema.named("value") if n not in stated]
            )
    _name_attributes_apart(entities)
    return parts


def _check_names(contents: Contents, tables: list[Table], choices: Choices) -> None:
    seen: dict[str, Table] = {}
    for table in tables:
        if (other := seen.setdefault(table.stem, table)) is not table:
            raise InputError(
                f"{other.name} and {table.name} would both be the table {table.stem!r}. "
                "Rename one, or move it away."
            )
    for name in choices.tables.keys() - {None, *seen}:
        known = ", ".join(map(repr, list(seen)[:20])) or "none"
        raise InputError(
            f"{choices.origin}: {contents.name} has no table {name!r}. It has {known}."
        )


def _share_headers(tables: list[Table], chosen: dict[str, TableChoices]) -> None:
    """neo4j-admin takes a header from a file of its own: `people-header.csv`, `people-1.csv`."""
    headers = {}
    for table in tables:
        if (found := _HEADER_FILE.fullmatch(table.stem)) and len(tables) > 1:
            layout = propose_shape(table, chosen[table.stem]).layout
            if neo4j.is_header(layout.names) and len(table.preview(layout.dialect).rows) == 1:
                headers[found[1]] = layout
                chosen[table.stem].setdefault("rows", "ignored")
    for table in tables:
        owners = [name for name in headers if table.stem.startswith(name)]
        if owners and "rows" not in chosen[table.stem]:
            layout = headers[max(owners, key=len)]
            if not neo4j.is_header(next(iter(table.preview(layout.dialect).rows.values()), [])):
                given: TableChoices = {
                    "names": [*layout.names],
                    "delimiter": layout.dialect.delimiter,
                }
                chosen[table.stem] = given | chosen[table.stem]


def _is_aside(table: Table, schema: TableSchema) -> bool:
    """Whether a table among others is no part of the graph: notes, known links, or nothing."""
    if schema.rows == UNSURE and len(schema.layout.names) == 1 and not isinstance(table, TextTable):
        return True
    first = next(iter(table.preview(schema.layout.dialect).rows.values()), [])
    return [*map(words.stem, first[:2])] in ([], ["left", "right"])


def _propose_columns(part: Part, chosen: TableChoices, parts: list[Part]) -> None:
    """Give a table of entities its key, and make each column with no role yet a value."""
    schema, columns = part.schema, part.cells.columns
    is_kgtk = schema.literals == "kgtk" or any(p.schema.literals == "kgtk" for p in parts)
    if is_kgtk and "literals" not in chosen:
        schema.literals = "kgtk"
    if (in_kgx := is_kgx(part)) or (is_kgtk and "id" in columns):
        schema.key = ("id",) if schema.key is None else schema.key
    if schema.key is None:
        others = [
            other.table.stem for other in parts if other.schema.has_entities and other is not part
        ]

        def rank(name: str) -> int:
            """Positive if a key-like name is this table's, and negative if it is another's."""
            if not others or not words.is_key_word(name):
                return 0
            own = naming(name, part.table.stem)
            return own + (own > 0) - max(naming(name, other) for other in others)

        keys.propose_key(part, lambda name: rank(name) > 0, lambda name: rank(name) < 0)
    for name in schema.key or ():
        if name not in columns or pa.types.is_list(columns[name].type):
            raise InputError(f"{part.table.name}: the key {name!r} is not a column of plain text.")
        if not (in_kgx or is_kgtk or neo4j.propose(schema.layout)) and keys.is_evidence(part, name):
            schema.columns.setdefault(name, Column("value"))

    roles: dict[str, Column] = {}
    for name in schema.layout.names:
        if name in schema.columns or name in (schema.key or ()):
            continue
        is_list = schema.literals == "kgtk" or (in_kgx and name not in _SINGLE_VALUED)
        role = "class" if in_kgx and name == "category" else "value"
        if name not in columns or keys.is_index(part, name):
            role = "ignored"
        elif schema.key is None:  # Its role waits for the key, which it may be or refer to.
            role = UNSURE
        roles[name] = Column(role, separator="|" if is_list else None)
    schema.columns |= roles


def _wait_for_keys(entities: list[Part], chosen: dict[str, TableChoices]) -> None:
    """Leave open the columns that may refer to a table in doubt, or a printed schema fixes them."""
    for part in entities:
        for name in part.schema.named("value"):
            if words.is_key_word(name) and name not in chosen[part.table.stem].get("columns", {}):
                part.schema.columns[name] = replace(part.schema.columns[name], role=UNSURE)


def _name_attributes_apart(entities: list[Part]) -> None:
    """Tables share an attribute by its name, unless it is a name in one and a value in another."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for part in (part for part in entities if len(part.cells.lines)):
        for attribute, kind in part.schema.naming().items():
            kinds[attribute].add(kind)
    for part in entities:
        for name in part.schema.named("name", "value"):
            if len(kinds[attribute := part.schema.attribute(name)]) > 1:
                own = f"{part.table.stem}/{attribute}"
                part.schema.columns[name] = replace(part.schema.columns[name], attribute=own)
