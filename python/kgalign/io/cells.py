"""A table of entities, held whole: its key and its references can't be told from a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import Indices
from kgalign.graph.vocabulary import Text
from kgalign.io import kgtk
from kgalign.io.log import Log
from kgalign.io.rows import filled_rows
from kgalign.io.schema import Column, TableSchema
from kgalign.io.tables import Table
from kgalign.io.tables.typed import items
from kgalign.io.terms import contiguous, identifiers, is_empty, trimmed
from kgalign.runtime.progress import track

_RUNS = 10


@dataclass(frozen=True)
class Cells:
    """The rows that hold anything."""

    columns: dict[str, pa.ChunkedArray]
    lines: Indices
    log: Log
    """What was set aside on the way."""


@dataclass(eq=False)
class Part:
    """One table of a source, and how to read it."""

    table: Table
    schema: TableSchema

    @cached_property
    def cells(self) -> Cells:
        layout, log = self.schema.layout, Log()
        opaque = self.table.preview(layout.dialect).opaque
        places = {str(place): place for place in range(len(layout.names)) if place not in opaque}
        rows = filled_rows(self.table, layout, places, places, log) if places else ()
        batches = list(track(rows, f"Reading {self.table.name}"))
        empty = pa.schema(dict.fromkeys(places, pa.string()) | {"line": pa.int64()}).empty_table()
        whole = pa.concat_tables(batches or [empty])
        columns = {layout.names[place]: whole[name] for name, place in places.items()}
        return Cells(columns, whole["line"].to_numpy(), log)

    @cached_property
    def keys(self) -> pa.Array:
        """Each row's key, once the schema has one. It is empty if any part of it is."""
        cells = self.cells
        if not self.schema.key:
            numbers = np.arange(len(cells.lines)) + 1
            return pa.array(cells.lines if self.table.counts_empty_rows else numbers).cast("string")
        parts = [identifiers(contiguous(cells.columns[name])) for name in self.schema.key]
        if len(parts) == 1:
            return parts[0]
        # Escaping the joint keeps (a/b, c) apart from (a, b/c).
        escaped = (
            pc.replace_substring(pc.replace_substring(p, "%", "%25"), "/", "%2F") for p in parts
        )
        lacking = np.any(list(map(is_empty, parts)), axis=0)
        return pc.if_else(lacking, "", pc.binary_join_element_wise(*escaped, "/"))

    def values(self, cells: Text, column: Column) -> tuple[Indices, pa.Array]:
        """The values in some cells of a column, and the row of each."""
        rows, values = items(contiguous(cells))
        if column.separator:
            is_kgtk = (self.schema.literals, column.separator) == ("kgtk", "|")
            lists = (
                kgtk.split_lists(values) if is_kgtk else pc.split_pattern(values, column.separator)
            )
            owners, values = items(lists)
            rows, values = rows[owners], trimmed(values)
        filled = ~is_empty(values)
        return (rows, values) if filled.all() else (rows[filled], values.filter(filled))

    def sample(self, name: str, count: int) -> tuple[Indices, pa.Array]:
        """The values of about `count` cells that are spread over a column, and their rows."""
        cells = self.cells.columns.get(name, pa.chunked_array([], pa.string()))
        chosen, rows = cells, np.arange(min(len(cells), count))
        if len(cells) > count:  # In runs, since Arrow's `take` would first copy the whole column.
            length = count // _RUNS
            starts = np.linspace(0, len(cells) - length, _RUNS).astype(np.int64)
            rows = (starts[:, None] + np.arange(length)).ravel()
            chosen = pa.concat_arrays([c for n in starts for c in cells.slice(n, length).chunks])
        if 2 * is_empty(chosen).sum() > len(rows):
            filled = np.flatnonzero(~is_empty(cells))
            chosen = cells.take(rows := filled[:: 1 + len(filled) // count])
        owners, values = self.values(chosen, self.schema.columns.get(name, Column("value")))
        return rows[owners], values


def as_keys(cells: Text) -> Text:
    """References as their keys are spelt. pandas writes 7 as `7.0` in a column that has gaps."""
    cells = identifiers(cells)
    if not pc.any(pc.ends_with(cells, ".0")).as_py():
        return cells
    return pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
