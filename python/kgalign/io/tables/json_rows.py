"""Tables in JSON: an object a line, an array of objects, or an object of such arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from kgalign.errors import InputError
from kgalign.graph import Indices
from kgalign.io import limits
from kgalign.io.files import File, check_growth, stem
from kgalign.io.json_text import parse_json, read_json
from kgalign.io.lines import joined, line_blocks
from kgalign.io.tables.objects import Fields
from kgalign.io.tables.table import PREVIEW_ROWS, Table
from kgalign.io.tables.typed import TypedTable, as_lists, as_text, items, leaves
from kgalign.io.terms import contiguous, matches
from kgalign.runtime.threads import in_threads

_BYTES_A_CELL = 4
"""What an absent field takes in its column."""
_Block = tuple[Indices, dict[str, pa.Array]]
"""Some records' lines, and their fields as text."""


def open_json_lines(file: File) -> Table:
    def numbered() -> Iterator[tuple[pa.StringArray, int]]:
        number = 1
        for lines in line_blocks(file):
            yield lines, number
            number += len(lines)

    blocks = in_threads(lambda block: _read_block(file, *block), numbered())
    return _table(file, blocks, str(file), stem(file), "JSON Lines")


def open_json(file: File) -> list[Table]:
    """Each array of objects, of which there may be none."""
    content = read_json(file)
    named = content if isinstance(content, dict) else {"": content}
    arrays = {key: value for key, value in named.items() if _is_records(value)}
    limits.check_count(file, len(arrays), limits.TABLES, "tables")
    tables = []
    for key, records in arrays.items():
        name = f"{file}[{key}]" if len(arrays) > 1 else str(file)
        block = np.arange(len(records)) + 1, _columns(file, Fields(name).extend(records))
        tables.append(_table(file, [block], name, key if len(arrays) > 1 else stem(file), "JSON"))
    return tables


def _is_records(value: object) -> bool:
    return isinstance(value, list) and {*map(type, value)} == {dict}


def _read_block(file: File, lines: pa.StringArray, number: int) -> _Block:
    filled = matches(lines, r"\S")
    numbers, lines = number + np.flatnonzero(filled), lines.filter(filled)

    def records(count: int) -> Iterator[dict[str, Any]]:
        for line, text in zip(numbers.tolist(), lines[:count].to_pylist(), strict=False):
            if not isinstance(record := parse_json(text, file, line), dict):
                raise InputError(f"{file}:{line}: each line must be a JSON object.")
            yield record

    sample = list(records(PREVIEW_ROWS))
    fields = Fields(str(file)).extend(sample)
    # Arrow keeps a cell for every field of every row, so it is not for sparse records.
    if len(fields) * len(lines) <= lines.nbytes and (columns := _read_alike(lines, sample)):
        return numbers, columns
    return numbers, _columns(file, Fields(str(file)).extend(records(len(lines))))


def _read_alike(lines: pa.StringArray, sample: list[dict[str, Any]]) -> dict[str, pa.Array]:
    """The fields, if every record has the sample's types. Arrow reads those many times faster."""
    try:
        kind = pa.array(sample).type
        # Left to infer the types, Arrow would rewrite text that looks like a date.
        types = [(f.name, pa.string() if f.type == pa.null() else f.type) for f in kind]
        text = joined(lines)
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
        )
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return {}
    columns = zip(table.column_names, map(contiguous, table.columns), strict=True)
    typed = [leaf for column in columns for leaf in leaves(*column)]
    # A long identifier among floats has lost digits.
    floats = (v for _, column in typed if pa.types.is_floating((v := items(column)[1]).type))
    exact = all((pc.max(pc.abs(values)).as_py() or 0) < 2**53 for values in floats)
    if not exact or len(table) != len(lines) or len(dict(typed)) < len(typed):
        return {}
    return {name: as_text(column) for name, column in typed}


def _columns(file: File, fields: Fields) -> dict[str, pa.Array]:
    check_growth(file, _BYTES_A_CELL * fields.rows * len(fields))
    try:
        return fields.columns()
    except UnicodeError:
        raise InputError(f"{file}: it has an escape for half of a character.") from None


def _table(file: File, blocks: Iterable[_Block], name: str, key: str, container: str) -> Table:
    """The blocks under one set of columns."""
    kept: list[_Block] = []
    kinds: dict[str, pa.DataType] = {}
    rows = 0
    for lines, columns in blocks:
        kept.append((lines, columns))
        for field, column in columns.items():
            if kinds.get(field, pa.string()) == pa.string():
                kinds[field] = column.type
        rows += len(lines)
        limits.check_count(name, len(kinds), limits.COLUMNS, "columns")
        check_growth(file, _BYTES_A_CELL * rows * len(kinds))

    def filled(field: str, count: int, found: pa.Array | None) -> pa.Array:
        if found is None:
            return pa.nulls(count, kinds[field])
        return found if found.type == kinds[field] else as_lists(*items(found), count)

    table = {
        field: pa.chunked_array([filled(field, len(n), own.get(field)) for n, own in kept], kind)
        for field, kind in kinds.items()
    }
    lines = np.concatenate([np.empty(0, np.int64), *(lines for lines, _ in kept)])
    return TypedTable.of(pa.table(table), name, key, container, file=file, lines=lines)
