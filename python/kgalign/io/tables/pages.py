"""Where a Parquet file's pages are, and how large, by the fields of `parquet.thrift`.

Arrow allocates what a page's header asks for, whatever the file's metadata says, and offers no way
to see a header first. And asking it about a damaged column chunk aborts the process.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from kgalign.io.tables.thrift import read_struct

_ROW_GROUPS, _COLUMNS, _META_DATA = 4, 1, 3  # Of FileMetaData, RowGroup and ColumnChunk.
_VALUES, _DATA_OFFSET, _DICTIONARY_OFFSET = 5, 9, 11  # Of ColumnMetaData.
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8  # Of PageHeader.
_DELTA_BYTE_ARRAY = 7
_TRAILER_BYTES = 8
"""The footer's length, and `PAR1`."""


@dataclass(frozen=True)
class Page:
    size: int
    """In bytes, decompressed."""
    values: int
    is_dictionary: bool
    shares_prefixes: bool
    """Whether each value repeats the start of the one before, and so may be as long as the page."""


def column_chunks(stream: BinaryIO) -> list[list[dict[int, Any]]]:
    """For each row group, each column's metadata."""
    stream.seek(-_TRAILER_BYTES, 2)
    stream.seek(-_TRAILER_BYTES - int.from_bytes(stream.read(4), "little"), 2)
    groups = read_struct(stream)[_ROW_GROUPS]
    return [[chunk[_META_DATA] for chunk in group[_COLUMNS]] for group in groups]


def pages(stream: BinaryIO, chunk: dict[int, Any]) -> Iterator[Page]:
    """The pages of a column chunk."""
    start, left = chunk[_DATA_OFFSET], chunk[_VALUES]
    if 0 < (chunk.get(_DICTIONARY_OFFSET) or 0) < start:
        start = chunk[_DICTIONARY_OFFSET]
    stream.seek(start)
    while left > 0:  # Arrow too reads on until it has seen every value.
        header = read_struct(stream)
        kinds = (header.get(field) for field in (_DATA, _DATA_V2, _DICTIONARY))
        about = [kind for kind in kinds if isinstance(kind, dict)]
        numbers: list[Any] = [
            header.get(_SIZE),
            header.get(_STORED_SIZE),
            *(kind.get(1) for kind in about),
        ]
        if len(about) != 1 or not all(type(number) is int and number >= 0 for number in numbers):
            raise ValueError("a page's header is damaged")
        size, stored, values = numbers
        encoding = about[0].get(4 if _DATA_V2 in header else 2)
        yield Page(size, values, _DICTIONARY in header, encoding == _DELTA_BYTE_ARRAY)
        left -= 0 if _DICTIONARY in header else values
        stream.seek(stored, 1)
