"""The headers of a Parquet column's pages.

Arrow allocates what a page's header asks for, whatever the file's metadata says, and offers no way
to see a header first. They are in Thrift's compact protocol, laid out by `parquet.thrift`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

_STRUCT_DEPTH = 8
"""A page's header nests three deep."""
# Fields of PageHeader.
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_DELTA_BYTE_ARRAY = 7


@dataclass(frozen=True)
class Page:
    size: int
    """In bytes, decompressed."""
    values: int
    is_dictionary: bool
    shares_prefixes: bool
    """Whether each value repeats the start of the one before, and so may be as long as the page."""


def pages(stream: BinaryIO, chunk: Any) -> Iterator[Page]:
    """The pages of a column chunk. Raises ValueError if they are damaged."""
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    stream.seek(start)
    left = chunk.num_values
    while left > 0:  # Arrow too reads on until it has seen every value.
        header = _struct(stream, 0)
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


def _byte(stream: BinaryIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("a page's header is cut off")
    return byte[0]


def _varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        number |= ((byte := _byte(stream)) & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a page's header is damaged")


def _integer(stream: BinaryIO) -> int:
    zigzag = _varint(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _struct(stream: BinaryIO, depth: int) -> dict[int, Any]:
    """The integers and structs of a struct, by field."""
    fields: dict[int, Any] = {}
    field = 0
    while byte := _byte(stream):
        step, kind = byte >> 4, byte & 0xF
        field = field + step if step else _integer(stream)
        if field in fields or not 0 < field < 1 << 15:
            raise ValueError("a page's header is damaged")
        if kind in (1, 2):  # True and false.
            fields[field] = None
        elif kind in (5, 6):  # Integers of 32 and 64 bits.
            fields[field] = _integer(stream)
        elif kind == 8:  # Bytes, such as a page's least value.
            stream.seek(_varint(stream), 1)
        elif kind == 12 and depth < _STRUCT_DEPTH:
            fields[field] = _struct(stream, depth + 1)
        else:
            raise ValueError("a page's header is damaged")
    return fields
