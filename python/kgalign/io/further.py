"""Reading a few further records the way that their source was read.

A single row can't show what its columns are, so nothing is inferred from the records' cells.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, KnowledgeGraph, SetAside, Side
from kgalign.graph.vocabulary import Text
from kgalign.io.cells import Part, as_keys
from kgalign.io.foreign_keys import ForeignKeys, prefixed
from kgalign.io.graphs import read_contents
from kgalign.io.inference import words
from kgalign.io.inference.shapes import propose_shape
from kgalign.io.log import Log
from kgalign.io.records import add_records
from kgalign.io.rows import listed
from kgalign.io.schema import Choices, Column, TableSchema
from kgalign.io.sources import open_source
from kgalign.io.tables import SourceLike, Table
from kgalign.io.terms import LABEL, contiguous

_CALLED = "the records"
_LOCAL_NAME = re.compile(r"[^/#:]*$")


class RecordReader:
    """For one source. Its entities stand in what is read only as the ends of edges."""

    def __init__(self, source: KnowledgeGraph, side: Side) -> None:
        self._side, self._schemas = side, source.schemas
        self._properties = {*source.attributes.to_pylist(), *source.relations.to_pylist()}
        self._keys = _UncheckedKeys({name: own["prefix"] for name, own in source.schemas.items()})
        # Statements have no columns, but a table may have one for each of their properties.
        self._columns: dict[str, Column] = {}
        for role, names in (("reference", source.relations), ("value", source.attributes)):
            for name in () if source.schemas else names.to_pylist():
                column, local = Column(role, attribute=name), _LOCAL_NAME.findall(name)[0]
                self._columns |= dict.fromkeys((_folded(local), _folded(name)), column)

    def __call__(self, records: SourceLike, log: Log) -> KnowledgeGraph | None:
        """A table, a file, or a dict that is one row. None if there are no rows."""
        if hasattr(type(records), "to_frame") and hasattr(type(records), "index"):  # a pandas row
            records = records.to_frame().T
        if isinstance(records, Mapping) and not all(map(_is_column, records.values())):
            records = [records]
        if isinstance(records, list | tuple) and not records:
            return None
        contents = open_source(records, _CALLED, log)
        builder, dicts = GraphBuilder(self._side), records if isinstance(records, list) else ()
        # A field that is empty in every dict makes no column, but is not lacking.
        fields = {_folded(str(name)) for own in dicts if isinstance(own, Mapping) for name in own}
        if not contents.rdf and all(
            parts := [self._part(own, fields, log) for own in contents.tables]
        ):
            for part in filter(None, parts):
                add_records(part, self._keys, builder, log)
            graph = builder.build()[0]
            return graph if graph.num_entities else None
        graph = read_contents(contents, None, Choices(), builder, log).settled("`load`")
        if self._properties.isdisjoint(
            [*graph.attributes.to_pylist(), *graph.relations.to_pylist()]
        ):
            found = [*graph.attributes.to_pylist(), *graph.relations.to_pylist()]
            raise self._misfit(found, sorted(self._properties))
        return graph

    def _part(self, table: Table, fields: set[str], log: Log) -> Part | None:
        """The table with its source's schema, unless it may hold statements."""
        layout = propose_shape(table, {"rows": "entities"}).layout
        if layout.header is None and table.has_header is None:  # one row looks like its header
            layout = propose_shape(table, {"rows": "entities", "header": 1}).layout
        given = {_folded(name): name for name in layout.names}
        if not self._schemas:
            schema = self._of_properties(TableSchema(layout, "entities"))
            if not schema.columns:
                return None
        else:
            stem = max(self._schemas, key=lambda own: self._fit(own, table, given))
            schema, table.stem = (
                self._as_stored(TableSchema(layout, "entities"), stem, given, fields),
                stem,
            )
        for name in given.values():
            if name not in schema.columns and name not in (schema.key or ()):
                log.set_aside(SetAside(table.name, "columns that their source lacks", 1, name))
        return Part(table, schema)

    def _fit(self, stem: str, table: Table, given: Mapping[str, str]) -> tuple[bool, int]:
        stored = self._schemas[stem]
        return stem == table.stem, len(
            given.keys() & map(_folded, [*stored["columns"], *stored["key"]])
        )

    def _as_stored(
        self, schema: TableSchema, stem: str, given: Mapping[str, str], fields: set[str]
    ) -> TableSchema:
        stored = self._schemas[stem]
        columns = {name: Column(**own) for name, own in stored["columns"].items()}
        used = [name for name, column in columns.items() if column.role != "ignored"]
        lacking = [name for name in used if _folded(name) not in {*given, *fields}]
        unknown = given.keys() - map(_folded, [*columns, *stored["key"]])
        # A record may leave a column out, or have one more. Both at once is a column renamed.
        if lacking and (unknown or lacking == used):
            raise self._misfit([given[name] for name in sorted(unknown)], lacking)
        key = tuple(given.get(_folded(name), "") for name in stored["key"])
        return replace(
            schema,
            columns={
                given[_folded(name)]: replace(column, attribute=column.attribute or name)
                for name, column in columns.items()
                if _folded(name) in given
            },
            key=key if all(key) else (),
            prefix=stored["prefix"] if all(key) else "",
            literals=stored["literals"],
        )

    def _of_properties(self, schema: TableSchema) -> TableSchema:
        for name in schema.layout.names:
            if column := self._columns.get(_folded(name)):
                schema.columns[name] = column
            elif re.search(LABEL, name):
                schema.columns[name] = Column("name")
            elif words.is_key_word(name) and not schema.key:
                schema.key = (name,)
        return schema

    def _misfit(self, unknown: list[str], lacking: list[str]) -> InputError:
        found = "; ".join(listed("they lack", lacking) + listed("it has none of", unknown))
        return InputError(
            f"The columns of {_CALLED} don't fit the run's {self._side} source: {found}. Call them "
            f"as that source does, or if they are like the other one, give against={self._side!r}."
        )


class _UncheckedKeys(ForeignKeys):
    """References to the rows of the source's tables, which are not at hand."""

    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes = prefixes

    def follow(self, part: Part, name: str, cells: Text, lines: np.ndarray) -> pa.Array:
        prefix = self._prefixes.get(part.schema.columns[name].table or part.table.stem, "")
        return contiguous(prefixed(prefix, as_keys(cells)))


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _folded(name: str) -> str:
    return name.strip().casefold()
