"""Parquet in batches of bounded size, though one stored cell may stand for millions of rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File, check_growth, most_bytes, open_seekable, stem
from kgalign.io.tables.pages import Page, column_chunks, pages
from kgalign.io.tables.table import Table
from kgalign.io.tables.typed import PANDAS_INDEX, TypedTable, has_names, leaves

_BATCH_BYTES = 64 << 20
_BYTES_A_VALUE = 4
"""The least that Arrow holds for a value: an offset, or its two levels."""


def open_parquet(file: File) -> Table:
    read = partial(_read_batches, file)
    named = has_names(next(read(1)).schema)
    return TypedTable(str(file), stem(file), "Parquet", read, file, has_header=named)


def _read_batches(file: File, most_rows: int) -> Iterator[pa.RecordBatch]:
    try:
        with open_seekable(file) as stream:
            for batch in _checked_batches(file, stream, most_rows):
                fields = enumerate(batch.schema)
                yield batch.select([place for place, field in fields if not _is_row_number(field)])
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{file}: cannot be read as Parquet: its metadata is damaged.") from None
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"{file}: cannot be read as Parquet: {error}") from None


def _is_row_number(field: pa.Field) -> bool:
    return field.name.startswith(PANDAS_INDEX) and pa.types.is_integer(field.type)


def _checked_batches(file: File, stream: BinaryIO, most_rows: int) -> Iterator[pa.RecordBatch]:
    # Arrow's threads can abort the process if they still hold a Python file when it exits.
    reader = pq.ParquetFile(stream, pre_buffer=False)
    metadata, schema = reader.metadata, reader.schema_arrow
    limits.check_count(file, metadata.num_rows, limits.ROWS, "rows")
    limits.check_count(file, metadata.num_columns, limits.COLUMNS, "columns")
    columns = [metadata.schema.column(place) for place in range(metadata.num_columns)]
    rows = sum(abs(metadata.row_group(n).num_rows) for n in range(metadata.num_row_groups))

    size = rows * _fixed_items(pa.struct(schema))
    layouts: list[list[list[Page]]] = []
    for chunks in column_chunks(stream):
        layouts.append([])
        for chunk, column in zip(chunks, columns, strict=True):
            layouts[-1].append(own := list(pages(stream, chunk)))
            width = max(_BYTES_A_VALUE, column.length)
            size += sum(page.size + width * page.values for page in own)
            check_growth(file, size)

    # One row of a list column can hold any number of values, so their text stays in the dictionary.
    lists = {column.path for column in columns if column.max_repetition_level}
    yield pa.RecordBatch.from_pylist([], schema)
    for number, layout in enumerate(layouts):
        coded, flat, unseen = list[str](), dict[str, Page](), 0
        for column, own in zip(columns, layout, strict=True):
            longest = max((page.size for page in own if page.shares_prefixes), default=0)
            unseen += longest
            dictionary = next((page for page in own if page.is_dictionary), None)
            if column.path in lists:
                check_growth(file, longest * sum(page.values for page in own))
            if dictionary and column.physical_type == "BYTE_ARRAY":
                if column.path in lists:
                    coded.append(column.path)
                else:
                    flat[column.path] = dictionary
        widest, entries = _widest_row(stream, metadata, number, list(flat))
        limits.check_count(file, widest, limits.LINE_BYTES, "bytes a row")
        if entries < sum(page.values for page in flat.values()):
            unseen += sum(page.size for page in flat.values())
        # A value that can't be measured beforehand may be as long as its page.
        rows = min(most_rows, _BATCH_BYTES // (widest + 1), most_bytes(file) // (unseen + 1))
        reader = pq.ParquetFile(stream, metadata=metadata, read_dictionary=coded, pre_buffer=False)
        yield from reader.iter_batches(max(rows, 1), [number], use_threads=False)


def _fixed_items(kind: pa.DataType) -> int:
    """How many values Arrow holds for a row, however few are stored: a null list has its size."""
    inner = sum(_fixed_items(kind.field(place).type) for place in range(kind.num_fields))
    return (inner or 1) * getattr(kind, "list_size", 1)


def _widest_row(stream: BinaryIO, metadata: Any, group: int, coded: list[str]) -> tuple[int, int]:
    """The most text that a row can draw from these columns' dictionaries, and their entries."""
    reader = pq.ParquetFile(stream, metadata=metadata, read_dictionary=coded, pre_buffer=False)
    first_row = next(reader.iter_batches(1, [group], coded, use_threads=False), None)
    columns = zip(first_row.schema.names, first_row.columns, strict=True) if first_row else ()
    dictionaries = [
        leaf.dictionary
        for column in columns
        for _, leaf in leaves(*column)
        if isinstance(leaf, pa.DictionaryArray)
    ]
    widest = sum(pc.max(pc.binary_length(words)).as_py() or 0 for words in dictionaries)
    return widest, sum(map(len, dictionaries))
