"""Parquet in batches of bounded size, though one stored cell may stand for millions of rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgalign.io import limits
from kgalign.io.files import open_seekable

_BATCH_BYTES = 64 << 20


def read_batches(path: Path, most_rows: int) -> Iterator[pa.RecordBatch]:
    with open_seekable(path) as stream:
        # Arrow's threads can abort the process if they still hold a Python file when it exits.
        file = pq.ParquetFile(stream, pre_buffer=False)
        metadata = file.metadata
        limits.check_count(path, metadata.num_rows, limits.ROWS, "rows")
        limits.check_count(path, metadata.num_columns, limits.COLUMNS, "columns")
        groups = [
            [group.column(place) for place in range(group.num_columns)]
            for group in map(metadata.row_group, range(metadata.num_row_groups))
        ]
        sizes = (c.total_uncompressed_size + c.num_values for chunks in groups for c in chunks)
        limits.check_growth(path, sum(sizes))
        for group, chunks in enumerate(groups):
            widest = _widest_row(stream, metadata, group, chunks)
            limits.check_count(path, widest, limits.LINE_BYTES, "bytes a row")
            rows = min(most_rows, _BATCH_BYTES // (widest + 1))
            yield from file.iter_batches(rows, [group], use_threads=False)


def _widest_row(stream: BinaryIO, metadata: Any, group: int, chunks: list[Any]) -> int:
    """The most text that a row can draw from the group's dictionaries."""
    coded = [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY"
    ]
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=coded, pre_buffer=False)
    first_row = next(file.iter_batches(1, [group], coded, use_threads=False), None)
    return sum(
        pc.max(pc.binary_length(column.dictionary)).as_py() or 0
        for column in (first_row.columns if first_row else ())
        if isinstance(column, pa.DictionaryArray)
    )
