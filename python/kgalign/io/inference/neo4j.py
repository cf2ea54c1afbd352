"""The headers of Neo4j's files: those for `neo4j-admin database import`, and APOC's exports."""

import re
from collections.abc import Sequence

from kgalign.io.schema import Column, Layout, TableSchema

_FIELD = re.compile(
    r"(?is)(?P<name>.*?):(?P<kind>id|start_id|end_id|type|label|ignore|string|char|int|long|short"
    r"|byte|float|double|boolean|point|vector|(local)?(date|time|datetime)|duration)"
    r"(?P<array>\[\])?(\((?P<space>[^()]*)\))?(\{.*\})?"
)
_ROLES = {"start_id": "head", "end_id": "tail", "type": "relation", "label": "class"}
_ARRAY_DELIMITER = ";"
_APOC = (
    # The key, then the other columns' roles: of apoc.export.csv, and of apoc.export.json.
    ("_id", {"_labels": "class", "_start": "head", "_type": "relation", "_end": "tail"}),
    ("id", {"labels": "class", "start.id": "head", "label": "relation", "end.id": "tail"}),
)


def is_header(row: Sequence[str]) -> bool:
    """Whether a row is a header for neo4j-admin. `dc:type` and `schema:id` are not."""
    fields = filter(None, map(_FIELD.fullmatch, row))
    kinds = (field["kind"] for field in fields if field["kind"].isupper() or not field["name"])
    return not {"id", "start_id"}.isdisjoint(map(str.lower, kinds))


def id_space(name: str) -> str:
    """The group of identifiers that a key, a head or a tail belongs to."""
    field = _FIELD.fullmatch(name)
    return (field["space"] or "") if field else ""


def propose(layout: Layout) -> TableSchema | None:
    """The schema that a table's header states, if it is one of Neo4j's."""
    if is_header(layout.names):
        return _for_import(layout)
    for key, roles in _APOC:
        if {key, *roles} <= set(layout.names):
            columns = {name: Column(role) for name, role in roles.items()}
            if key == "_id":
                columns["_labels"] = Column("class", separator=":")
            else:
                for name in layout.names:
                    if name.startswith("properties."):
                        columns[name] = Column("value", attribute=name.partition(".")[2])
                    elif name != key:
                        columns.setdefault(name, Column("ignored"))
            return TableSchema(layout, "entities and edges", columns, (key,))
    return None


def _for_import(layout: Layout) -> TableSchema:
    columns, key = {}, []
    for name in layout.names:
        field = _FIELD.fullmatch(name)
        kind = field["kind"].lower() if field else "string"
        if kind == "id":
            key.append(name)
        elif kind in _ROLES:
            columns[name] = Column(
                _ROLES[kind], None, _ARRAY_DELIMITER if kind == "label" else None
            )
        elif kind in ("ignore", "vector"):
            columns[name] = Column("ignored")
        elif field:
            separator = _ARRAY_DELIMITER if field["array"] else None
            columns[name] = Column("value", None, separator, field["name"])
        else:
            columns[name] = Column("value")
    if key:
        return TableSchema(layout, "entities", columns, tuple(key))
    ends = {name: column for name, column in columns.items() if column.role in _ROLES.values()}
    return TableSchema(layout, "edges", ends)
