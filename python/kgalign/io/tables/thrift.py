"""Enough of Thrift's compact protocol to find the numbers in Parquet's footer and page headers."""

from typing import Any, BinaryIO

_DEPTH = 16
"""Parquet's structs and lists nest half as deep."""
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


def read_struct(stream: BinaryIO, depth: int = 0) -> dict[int, Any]:
    """A struct's integers, lists and structs, by field. Raises ValueError if it is damaged."""
    fields: dict[int, Any] = {}
    field = 0
    while byte := _byte(stream):
        step, kind = byte >> 4, byte & 0xF
        field = field + step if step else _integer(stream)
        if field in fields or not 0 < field < 1 << 15:
            raise ValueError("a field's number is damaged")
        fields[field] = None if kind in (_TRUE, _FALSE) else _value(stream, kind, depth)
    return fields


def _value(stream: BinaryIO, kind: int, depth: int) -> Any:
    if kind in (_I16, _I32, _I64):
        return _integer(stream)
    if kind in (_TRUE, _FALSE, _BYTE):
        return _byte(stream)
    if kind == _DOUBLE:
        return [_byte(stream) for _ in range(8)]
    if kind == _BINARY:
        stream.seek(_varint(stream), 1)
        return None
    if kind == _STRUCT and depth < _DEPTH:
        return read_struct(stream, depth + 1)
    if kind in (_LIST, _SET) and depth < _DEPTH:
        byte = _byte(stream)
        count = byte >> 4 if byte >> 4 < 0xF else _varint(stream)
        return [_value(stream, byte & 0xF, depth + 1) for _ in range(count)]
    raise ValueError("a field's type is damaged")


def _byte(stream: BinaryIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("it is cut off")
    return byte[0]


def _varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        number |= ((byte := _byte(stream)) & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a number is damaged")


def _integer(stream: BinaryIO) -> int:
    zigzag = _varint(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)
