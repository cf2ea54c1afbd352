"""Reading any table (delimited text, Parquet, or one in memory) as named columns of text."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SetAside
from kgalign.io import limits
from kgalign.io.columns import Columns, is_preamble, sniff
from kgalign.io.delimited import DELIMITERS, Dialect
from kgalign.io.files import as_path, format_suffix
from kgalign.io.log import Log, describe
from kgalign.io.terms import is_empty, mask

Source: TypeAlias = Any
"""A path; a pandas, Arrow or Polars table; a dict of columns or of pairs; or a list of rows."""

TABS = Dialect("\t", quoted=False)
"""The benchmark layouts' files: a quote there is part of a name."""

_BATCH_ROWS = 1 << 17
_NOT_TEXT = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "Save the sheet as CSV in UTF-8."),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z"], "Unpack the archive first."),
    **dict.fromkeys([".json", ".jsonl", ".jsonld"], "Convert it to CSV, Parquet or Turtle."),
}


class Table:
    """One source, in batches that have a column for each role, and each row's `line`.

    Cells are trimmed text, never null. Rows that lack a required cell are set aside, and reading
    to the end enters the source in the log.
    """

    def __init__(
        self,
        source: Source,
        columns: Columns,
        log: Log,
        *,
        dialect: Dialect | None = None,
        called: str = "the table",
    ) -> None:
        self._source, self._columns, self._log, self._dialect = source, columns, log, dialect
        self._path = as_path(source)
        self.name = str(self._path or called)
        self.above: list[str] = []
        """The lines above the table."""
        self.header: dict[str, str] = {}
        """What the header calls each role, if it names them."""
        self.top: list[str] = []
        """Otherwise, the header's words, or the first row of a file that seems to have none."""
        self._format, self._notes = "table", list[str]()
        self._digest = hashlib.sha256()

    def __iter__(self) -> Iterator[pa.Table]:
        columns, log = self._columns, self._log
        vital = [role for role in columns.required if role not in columns.may_be_empty]
        kept, incomplete, example = 0, 0, ""
        for rows in map(self._without_headers, self._batches()):
            empty = {role: is_empty(rows[role]) for role in columns.required}
            blank = np.all(list(empty.values()), axis=0)
            rows = log.drop(self.name, rows, blank, "empty rows and comments")
            lacking = np.any([empty[role] for role in vital], axis=0)[~blank]
            if lacking.any():
                incomplete += int(lacking.sum())
                example = example or describe(rows, int(lacking.argmax()))
            rows = log.drop(self.name, rows, lacking, "rows with an empty cell")
            kept += len(rows)
            limits.check_count(self.name, kept, limits.ROWS, "rows")
            yield rows
        if incomplete > kept:
            raise InputError(f"{self.name}: most rows have an empty cell, such as {example!r}.")
        digest = None if self._path else self._digest.hexdigest()
        log.read(self.name, self._format, {columns.rows_are: kept}, digest, self._notes)

    def read_all(self) -> pa.Table:
        if batches := list(self):
            return pa.concat_tables(batches)
        fields = dict.fromkeys(self._columns.required, pa.string()) | {"line": pa.int64()}
        return pa.schema(fields).empty_table()

    def _without_headers(self, rows: pa.Table) -> pa.Table:
        """Files that were joined have the header more than once."""
        same = np.full(len(rows), bool(self.header))
        for role, name in self.header.items():
            same &= mask(pc.equal(rows[role], name))
        return self._log.drop(self.name, rows, same, "repeats of the header")

    def _batches(self) -> Iterator[pa.Table]:
        suffix = format_suffix(self._path) if self._path else ""
        if suffix in _NOT_TEXT:
            raise InputError(f"{self.name}: {suffix} files are not read. {_NOT_TEXT[suffix]}")
        try:
            if self._path is None:
                table = _in_memory(self._source, self.name)
                yield from self._typed(table.to_batches(_BATCH_ROWS))
            elif suffix in (".parquet", ".pq"):
                from kgalign.io.parquet import read_batches

                self._format = "Parquet"
                yield from self._typed(read_batches(self._path, _BATCH_ROWS))
            else:
                yield from self._delimited(self._path)
        except InputError:
            raise
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"{self.name}: cannot be read as a table of text: {error}") from None

    def _delimited(self, path: Path) -> Iterator[pa.Table]:
        layout = sniff(path, self._columns, self._dialect)
        delimiter = layout.reader.dialect.delimiter
        self._format = f"separated by {DELIMITERS.get(delimiter, delimiter)}"
        self.above = layout.above
        if comments := sum(map(is_preamble, layout.above)):
            self._notes.append(f"{comments:,} comments, directives or blank lines come first")
        if titles := [line.strip() for line in layout.above if not is_preamble(line)]:
            self._log.set_aside(
                SetAside(self.name, "lines above the table", len(titles), titles[0])
            )
        if layout.header:
            self._note_header(layout.header, layout.places, layout.named)
        elif self._columns.guess_header and self._dialect is None:
            self._notes.append("no header: the first row is data")
            self.top = layout.first
        return layout.reader.batches(layout.places, len(layout.above) + bool(layout.header))

    def _typed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        places, number, size = None, 1, 0
        for batch in filter(len, batches):
            # pandas stores a frame's index under such names.
            names = [name for name in batch.schema.names if not name.startswith("__index_level_")]
            if places is None:
                named = self._columns.named(names)
                if len(names) < len(self._columns.required):
                    raise self._columns.mismatch(names, self.name)
                first = [str(column[0]) for column in batch.columns[: len(names)]]
                places = named or self._columns.unnamed(first, self.name)
                self._note_header(names, places, named is not None)
            cells = {role: _as_text(batch[place]) for role, place in places.items()}
            rows = pa.table({**cells, "line": np.arange(number, number + len(batch))})
            number += len(batch)
            size += max(batch.nbytes, rows.nbytes)
            if self._path:
                limits.check_growth(self._path, size)
            else:
                self._digest.update(rows.to_batches()[0].serialize())
            yield rows

    def _note_header(self, header: list[str], places: dict[str, int], named: bool) -> None:
        used = {role: header[place] for role, place in places.items() if place < len(header)}
        self.header, self.top = (used, []) if named else ({}, header)
        self._notes.append("columns: " + ", ".join(map(repr, used.values())))
        if others := [name for name in header if name and name not in used.values()]:
            self._notes.append("columns not used: " + ", ".join(map(repr, others)))


def _in_memory(source: Source, name: str) -> pa.Table:
    if isinstance(source, dict) and all(isinstance(cell, str | int) for cell in source.values()):
        source = source.items()
    if isinstance(source, list | tuple | Set | Iterator | np.ndarray):
        rows = list(source)
        if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
            raise InputError(f"{name}: each row of a list must be a tuple of cells.")
        if len(set(map(len, rows))) > 1:
            raise InputError(f"{name}: the rows differ in length.")
        return pa.table(
            {
                str(place): list(map(cell_as_text, column))
                for place, column in enumerate(zip(*rows, strict=True))
            }
        )
    if hasattr(source, "select_dtypes"):  # A pandas column of objects may mix text and numbers.
        mixed = {column: "string" for column, kind in source.dtypes.items() if kind == "object"}
        return pa.Table.from_pandas(source.astype(mixed).rename(columns=str), preserve_index=False)
    if isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    raise InputError(f"{name}: expected a path or a table, not {type(source).__name__}.")


def cell_as_text(cell: object) -> str | None:
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    return cell if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


def _as_text(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_float64(column.type):  # pandas holds integers so if one of them is missing.
        whole = pc.and_(pc.equal(pc.trunc(column), column), pc.less(pc.abs(column), 2.0**53))
        text = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), text)
    if pa.types.is_timestamp(column.type):  # pandas holds plain dates as midnights.
        text = pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return pc.utf8_trim_whitespace(text.fill_null(""))
