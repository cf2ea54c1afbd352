"""The schema: all that has to be decided about a table before its rows mean anything.

Readers follow a schema and guess nothing. `inference` proposes one, and the user may overrule any
part of it with a file, which `schema_file` reads and writes.
"""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from kgalign.errors import InputError
from kgalign.graph.knowledge_graph import Naming
from kgalign.io.terms import RDF_TYPE

UNSURE = "?"
"""Stands for a choice that inference left to the user."""

_ENTITY_ROLES = ("name", "value", "reference", "class", "ignored")
ENDS = ("head", "tail")
EDGE_ROLES = ("head", "relation", "tail")
ROLES = {
    "entities": _ENTITY_ROLES,
    "edges": (*EDGE_ROLES, "ignored"),
    "triples": (*EDGE_ROLES, "datatype", "language", "ignored"),
    "entities and edges": (*EDGE_ROLES, *_ENTITY_ROLES),
}
"""The roles that a column may have, by what the table's rows are."""
RELATION_ROLES = (*_ENTITY_ROLES, "mixed", "part of a name")
"""What the tails of one relation are, in a table of triples. A mixed relation's tail is a reference
if it is an IRI or an entity that has a row, and is otherwise a value."""
LITERALS = ("plain", "rdf", "kgtk")
UNNAMED_RELATION = "linked to"
"""The relation of edges that have none, where there is no table's name to tell them by."""


@dataclass(frozen=True)
class Dialect:
    """How text is divided into cells."""

    delimiter: str = ","
    quote: str = '"'
    """Empty where quotes are text."""
    encoding: str = "utf-8"
    otherwise: str | None = None
    """The delimiter of the lines that lack the usual one."""


@dataclass(frozen=True)
class Layout:
    """Where a table's cells are."""

    dialect: Dialect
    header: int | None
    """The header's line. It is 0 where the format keeps the names apart, as Parquet does."""
    names: tuple[str, ...]
    """A distinct name for each column."""


@dataclass(frozen=True)
class Column:
    role: str
    table: str | None = None
    """The table whose keys a reference, a head or a tail holds. By default, the column's own."""
    separator: str | None = None
    """What stands between several values in one cell."""
    attribute: str | None = None
    """What the graph calls the column, if not by its name."""


@dataclass
class TableSchema:
    layout: Layout
    rows: str
    """What a row is: one of `ROLES`, or "ignored"."""
    columns: dict[str, Column] = field(default_factory=dict)
    """By name. Several names of an entity are joined in this order."""
    key: tuple[str, ...] | None = None
    """The columns that identify an entity. With none, its row's number does. None while open."""
    prefix: str = ""
    """What stands before the key in an entity's identifier."""
    literals: str = "plain"
    """How values are spelt: one of `LITERALS`."""
    doubts: list[str] = field(default_factory=list)
    """What the user has to settle before the table can be read."""

    @property
    def has_entities(self) -> bool:
        return self.rows in ("entities", "entities and edges")

    def named(self, *roles: str) -> list[str]:
        """The columns that have any of these roles."""
        return [name for name, column in self.columns.items() if column.role in roles]

    def attribute(self, name: str) -> str:
        """What the graph calls a column."""
        column = self.columns[name]
        return RDF_TYPE if column.role == "class" else column.attribute or name

    def naming(self) -> dict[str, Naming]:
        """Which attributes are names, and which are not."""
        names = self.named("name")
        kind: Naming = "part of a name" if len(names) > 1 else "name"
        roles: dict[str, Naming] = {self.attribute(name): "value" for name in self.named("value")}
        return roles | {self.attribute(name): kind for name in names}

    def of_entities(self) -> dict[str, Any]:
        """All that says how to read a row as an entity, as plain data."""
        columns = {n: vars(own) for n, own in self.columns.items() if own.role in _ENTITY_ROLES}
        key = list(self.key or ())
        return {"key": key, "prefix": self.prefix, "literals": self.literals, "columns": columns}

    def places(self, *roles: str) -> dict[str, int]:
        """Where the column with each of these roles is, for those that the table has."""
        return {role: self.layout.names.index(name) for role in roles for name in self.named(role)}


class TableChoices(TypedDict, total=False):
    """What the user has settled about a table. The rest is inferred."""

    encoding: str
    delimiter: str
    quote: str
    header: int
    """0 for none."""
    names: list[str]
    rows: str
    key: list[str]
    prefix: str
    literals: str
    columns: dict[str, Column]


@dataclass(frozen=True)
class Choices:
    """What the user has settled about a source."""

    origin: str = "the schema"
    tables: dict[str | None, TableChoices] = field(default_factory=dict)
    """By table. What stands under None holds for all of them."""
    relations: dict[str, str] = field(default_factory=dict)

    def of(self, table: str) -> TableChoices:
        return self.tables.get(None, {}) | self.tables.get(table, {})


def overrule(schema: TableSchema, choices: TableChoices, table: str) -> None:
    """Put the user's key and roles in a schema, if they fit its table."""
    given, names = choices.get("columns", {}), schema.layout.names
    if schema.rows == "ignored" or (schema.rows == UNSURE and not given):
        return
    present = set(names)
    for name in (*choices.get("key", ()), *given):
        if name not in present:
            known = ", ".join(map(repr, names[:20]))
            raise InputError(f"{table}: the schema's column {name!r} is not among its {known}.")
    if schema.rows == UNSURE:
        return
    if schema.has_entities and "key" in choices:
        schema.key = tuple(choices["key"])
    moved = {column.role for column in given.values()} & {*ROLES["triples"]} - {"ignored"}
    kept = {n: c for n, c in schema.columns.items() if n not in given and c.role not in moved}
    schema.columns = given | kept

    for name, column in schema.columns.items():
        if column.role not in ROLES[schema.rows]:
            raise InputError(
                f"{table}: the column {name!r} can't be {column.role!r} where the rows are "
                f"{schema.rows}. Choose from {', '.join(ROLES[schema.rows])}."
            )
    needed = {"entities": (), "triples": EDGE_ROLES}.get(schema.rows, ENDS)
    for role in ROLES["triples"][:-1]:
        if not (role in needed) <= (count := len(schema.named(role))) <= 1:
            raise InputError(
                f"{table}: its rows are {schema.rows}, so one column must be the {role}, "
                f"not {count}."
            )
