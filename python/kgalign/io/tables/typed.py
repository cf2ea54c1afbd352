"""Tables whose columns have types, which may be nested, read as they would be written out."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import Indices
from kgalign.io import limits
from kgalign.io.files import File, check_growth, sha256
from kgalign.io.schema import Dialect, Layout
from kgalign.io.tables.table import PREVIEW_ROWS, Preview, Table
from kgalign.io.terms import trimmed
from kgalign.runtime.threads import in_threads

BATCH_ROWS = 1 << 17
PANDAS_INDEX = "__index_level_"
"""How Arrow's name for a frame's unnamed index starts."""
_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SPELT_BY_PYTHON = ("arrow.uuid", "pandas.period")
_VECTOR_LENGTH = 32
"""From this many floats a cell, a list is an embedding, and its items are not values."""


def has_names(schema: pa.Schema) -> bool:
    """pandas numbers the columns that have no names."""
    return schema.names != list(map(str, range(len(schema))))


def as_lists(rows: Indices, values: pa.Array, count: int) -> pa.ListArray:
    """A list for each of `count` rows, from values that come in the order of their `rows`."""
    offsets = np.r_[0, np.cumsum(np.bincount(rows, minlength=count))].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values)


def items(column: pa.Array) -> tuple[Indices, pa.Array]:
    """Each value of a column of values or of lists, and its row."""
    rows = np.arange(len(column))
    if not pa.types.is_nested(column.type) or pa.types.is_union(column.type):
        return rows, column
    return np.repeat(rows, pc.list_value_length(column).fill_null(0).to_numpy()), column.flatten()


def leaves(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A column as columns of plain values or lists of them: `life.born` for a field of `life`."""
    kind = column.type
    if isinstance(column, pa.ExtensionArray) and kind.extension_name not in _SPELT_BY_PYTHON:
        yield from leaves(name, column.storage)
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, column.flatten(), strict=True):
            yield from leaves(f"{name}.{field.name}", child)
    elif pa.types.is_map(kind):
        yield from leaves(name, column.cast(pa.list_(kind.field(0).type)))
    elif pa.types.is_nested(kind) and not pa.types.is_union(kind):
        rows, values = items(column)
        for path, leaf in leaves(name, values):
            owners, cells = items(leaf)
            yield path, as_lists(rows[owners], cells, len(column))
    else:
        yield name, column


def _all_leaves(batch: pa.RecordBatch) -> list[tuple[str, pa.Array]]:
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return [leaf for column in columns for leaf in leaves(*column)]


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text with no nulls, or lists of it."""
    if pa.types.is_list(column.type):
        rows, values = items(column)
        return as_lists(rows, as_text(values), len(column))
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null("")
    if isinstance(column, pa.ExtensionArray):
        cells = (
            column.to_pylist() if column.type.extension_name == "arrow.uuid" else column.to_pandas()
        )
        return pc.if_else(column.is_null(), "", pa.array(map(str, cells), pa.string()))
    if pa.types.is_duration(column.type):  # In seconds, whatever its unit.
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return as_text(pc.divide(ticks, _TICKS_A_SECOND[column.type.unit]))
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        text = pc.if_else(pc.equal(text, "nan"), "", text)
    if pa.types.is_float64(column.type):  # pandas holds integers so if one of them is missing.
        whole = pc.and_(pc.equal(pc.trunc(column), column), pc.less(pc.abs(column), 2.0**53))
        text = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), text)
    if pa.types.is_timestamp(column.type):  # pandas holds plain dates as midnights.
        text = pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return trimmed(text.fill_null(""))


def _spelt_size(column: pa.Array) -> int:
    """The bytes that a column takes once its dictionary is spelt out."""
    values = column.flatten() if pa.types.is_list(column.type) else column
    if not pa.types.is_dictionary(values.type):
        return values.nbytes
    lengths = pc.binary_length(as_text(values.dictionary))
    return values.indices.nbytes + (pc.sum(lengths.take(values.indices)).as_py() or 0)


def _shown(column: pa.Array) -> list[str] | None:
    """A column's cells for a preview, or None if they are not text."""
    if pa.types.is_list(column.type):
        values = column.flatten()
        filled = np.count_nonzero(pc.list_value_length(column).to_numpy())
        if pa.types.is_floating(values.type) and len(values) >= _VECTOR_LENGTH * filled > 0:
            return None
    try:
        cells = as_text(column).to_pylist()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    if "binary" in str(column.type) and any("\0" in cell for cell in cells):
        return None
    return [cell if isinstance(cell, str) else ", ".join(filter(None, cell)) for cell in cells]


@dataclass(eq=False)
class TypedTable(Table):
    name: str
    stem: str
    container: str
    read: Callable[[int], Iterable[pa.RecordBatch]]
    """Gives the rows, at most so many at a time, and at least one batch."""
    file: File | None = None
    has_header: bool | None = True
    lines: Indices | None = None
    """Each row's line, where that is not its number."""

    @classmethod
    def of(cls, table: pa.Table, name: str, stem: str, container: str, **more: object) -> "Table":
        def read(rows: int) -> list[pa.RecordBatch]:
            return table.to_batches(rows) or [pa.RecordBatch.from_pylist([], table.schema)]

        return cls(name, stem, container, read, **more)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        self.counts_empty_rows = self.lines is None

    def format(self, dialect: Dialect) -> str:
        return self.container

    def digest(self) -> str:
        if self.file:
            return sha256(self.file)
        digest = hashlib.sha256()
        for batch in self.read(BATCH_ROWS):
            digest.update(batch.serialize())
        return digest.hexdigest()

    def preview(self, dialect: Dialect) -> Preview:
        return self._preview

    @cached_property
    def _preview(self) -> Preview:
        rows: dict[int, list[str]] = {}
        opaque: set[int] = set()
        for lines, columns in self._columns(PREVIEW_ROWS):
            if self.has_header:
                rows[0] = [name.strip() for name, _ in columns]
            shown = [_shown(column) for _, column in columns]
            opaque |= {place for place, cells in enumerate(shown) if cells is None}
            cells = zip(*(cells or [""] * len(lines) for cells in shown), strict=True)
            rows |= {
                n: list(row) for n, row in zip(lines.tolist(), cells, strict=False) if any(row)
            }
            if len(rows) >= PREVIEW_ROWS or (len(lines) and lines[-1] >= limits.LINES_ABOVE):
                break
        return Preview(rows, opaque=frozenset(opaque))

    def batches(self, layout: Layout, columns: dict[str, int], fewest: int) -> Iterator[pa.Table]:
        def convert(batch: tuple[Indices, list[tuple[str, pa.Array]]]) -> pa.Table:
            lines, typed = batch
            cells = {}
            for role, place in columns.items():
                try:
                    cells[role] = as_text(typed[place][1])
                except pa.ArrowException as error:
                    raise InputError(
                        f"{self.name}: the column {typed[place][0]!r} is not text: {error}."
                    ) from None
            below = np.searchsorted(lines, layout.header or 0, "right")
            return pa.table({**cells, "line": lines}).slice(below)

        return in_threads(convert, (batch for batch in self._columns(BATCH_ROWS) if len(batch[0])))

    def _columns(self, most_rows: int) -> Iterator[tuple[Indices, list[tuple[str, pa.Array]]]]:
        """Batches of the rows' lines, and of the columns without their nesting."""
        start = size = 0
        try:
            for batch in self.read(most_rows):
                columns = _all_leaves(batch)
                limits.check_count(self.name, len(columns), limits.COLUMNS, "columns")
                if self.file:
                    size += sum(_spelt_size(column) for _, column in columns)
                    check_growth(self.file, size)
                rows = np.arange(start, start := start + len(batch))
                yield rows + 1 if self.lines is None else self.lines[rows], columns
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"{self.name}: cannot be read as a table: {error}") from None
