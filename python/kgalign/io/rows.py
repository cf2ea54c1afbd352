"""A table's rows under the roles of its columns, with every row accounted for."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.errors import InputError
from kgalign.graph import SetAside
from kgalign.graph.vocabulary import Text
from kgalign.io import limits
from kgalign.io.inference.layout import Columns, filled_width, fit
from kgalign.io.log import Log, describe
from kgalign.io.schema import Dialect, Layout
from kgalign.io.sources import one_table
from kgalign.io.tables import SourceLike, Table
from kgalign.io.terms import is_empty, mask

TABS = Dialect("\t", quote="")
"""The benchmark layouts' files: a quote there is part of a name."""


def filled_rows(
    table: Table, layout: Layout, places: dict[str, int], required: Collection[str], log: Log
) -> Iterator[pa.Table]:
    """Batches of the rows that have anything in the `required` columns, which each must reach."""
    preview = table.preview(layout.dialect)
    header = preview.rows[layout.header] if layout.header else []
    if titles := [row for line, row in preview.rows.items() if line < (layout.header or 0)]:
        example = layout.dialect.delimiter.join(titles[0][: filled_width(titles[0])])
        log.set_aside(SetAside(table.name, "lines above the table", len(titles), example))
    # A trailing separator after the header makes a column that the rows need not have.
    named = filled_width(header) or len(layout.names)
    fewest = min(1 + max(places[role] for role in required), named)
    count = 0
    for rows in table.batches(layout, places, fewest):
        if header:  # Files that were joined have the header more than once.
            names = {role: header[places[role]] for role in required if places[role] < len(header)}
            same = _in_all(names, lambda role: mask(pc.equal(rows[role], names[role])))  # noqa: B023
            rows = log.drop(table.name, rows, same, "repeats of the header")
        blank = _in_all(required, lambda role: is_empty(rows[role]))  # noqa: B023
        rows = log.drop(table.name, rows, blank, "empty rows and comments")
        limits.check_count(table.name, count := count + len(rows), limits.ROWS, "rows")
        yield rows


def _in_all(roles: Iterable[str], test: Callable[[str], NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """Which rows pass the test in every column. The first column mostly settles it."""
    passed = None
    for role in roles:
        passed = test(role) if passed is None else passed & test(role)
        if not passed.any():
            break
    assert passed is not None
    return passed


def with_cells(rows: pa.Table, role: str, cells: Text) -> pa.Table:
    if role not in rows.column_names:
        return rows.append_column(role, cells)
    return rows.set_column(rows.column_names.index(role), role, cells)


def enter(table: Table, layout: Layout, counts: dict[str, int], notes: list[str], log: Log) -> None:
    """Enter a table in the log, once it has been read."""
    if preamble := len(table.preview(layout.dialect).preamble):
        notes = [f"{preamble:,} comments, directives or blank lines come first", *notes]
    log.read(table.name, table.format(layout.dialect), counts, table.digest(), notes)


def listed(what: str, names: Iterable[str], most: int = 8) -> list[str]:
    """A note that lists some names, or none if there are none."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return [f"{what}: {', '.join(map(repr, names[:most]))}{more}"] if names else []


@dataclass(frozen=True)
class Rows:
    """Batches that have a column for each role, and each row's `line`.

    Cells are trimmed text, never null. Rows that lack a required cell are set aside, and reading
    to the end enters the table in the log.
    """

    table: Table
    layout: Layout
    places: dict[str, int]
    log: Log
    rows_are: str
    required: Collection[str]
    may_be_empty: Collection[str] = ()
    further: dict[str, int] = field(default_factory=dict)
    """Other columns to fetch, which have no role."""

    @property
    def name(self) -> str:
        return self.table.name

    def __iter__(self) -> Iterator[pa.Table]:
        log, names = self.log, self.layout.names
        vital = [role for role in self.required if role not in self.may_be_empty]
        kept, incomplete, example = 0, 0, ""
        for rows in filled_rows(
            self.table, self.layout, self.places | self.further, self.required, log
        ):
            for role in self.required:
                if pa.types.is_list(rows[role].type):
                    name = names[self.places[role]]
                    raise InputError(f"{self.name}: the column {name!r} holds lists, not text.")
            lacking = np.any([is_empty(rows[role]) for role in vital], axis=0)
            if lacking.any():
                incomplete += int(lacking.sum())
                example = example or describe(rows, int(lacking.argmax()))
            rows = log.drop(self.name, rows, lacking, "rows with an empty cell")
            kept += len(rows)
            yield rows
        if incomplete > kept:
            raise InputError(f"{self.name}: most rows have an empty cell, such as {example!r}.")
        enter(self.table, self.layout, {self.rows_are: kept}, self._notes(), log)

    def _notes(self) -> list[str]:
        names, used = self.layout.names, self.places.values()
        if self.layout.header is None:
            guessed = self.table.has_header is None and self.layout.dialect.quote
            return ["no header: the first row is data"] if guessed and "head" in self.places else []
        header = self.table.preview(self.layout.dialect).rows[self.layout.header]
        others = (name for place, name in enumerate(header) if name and place not in used)
        return listed("columns", (names[n] for n in used)) + listed(
            "further columns" if self.further else "columns not used", others
        )

    def read_all(self) -> pa.Table:
        if batches := list(self):
            return pa.concat_tables(batches)
        fields = dict.fromkeys(self.places | self.further, pa.string()) | {"line": pa.int64()}
        return pa.schema(fields).empty_table()


def rows_of(
    source: SourceLike,
    columns: Columns,
    log: Log,
    *,
    dialect: Dialect | None = None,
    called: str = "the table",
) -> Rows:
    """The rows of a source that should have these columns, such as a file of names."""
    table = one_table(source, called)
    layout, places = fit(table, columns, dialect)
    return Rows(
        table, layout, places, log, columns.rows_are, columns.required, columns.may_be_empty
    )
