"""Tables in memory: pandas, anything with an Arrow stream, and Python's own containers."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.tables.objects import Fields, cell_as_text
from kgalign.io.tables.table import SourceLike, Table
from kgalign.io.tables.typed import PANDAS_INDEX, TypedTable, has_names


def is_table(value: object) -> bool:
    """Whether a value in a dict is a whole table, and not a column of one."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(row, Mapping) for row in value)
    return any(hasattr(type(value), name) for name in ("columns", "read_next_batch"))


def in_memory(source: SourceLike, name: str, stem: str = "table") -> Table:
    """Reads a stream to its end, since it may not give its rows twice."""
    try:
        table = _as_arrow(source, name)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name}: cannot be read as a table: {error}") from None
    return TypedTable.of(table, name, stem, "table", has_header=has_names(table.schema))


def _as_arrow(source: SourceLike, name: str) -> pa.Table:
    if isinstance(source, dict) and all(isinstance(cell, str | int) for cell in source.values()):
        source = source.items()
    if isinstance(source, dict) and any(
        isinstance(v, Mapping) or hasattr(type(v), "columns") for v in source.values()
    ):
        raise InputError(
            f"{name}: a dict must hold a list for each column, or a table for each name. Give "
            "nested dicts as a pandas frame, or as a list with a dict for each row."
        )
    if hasattr(type(source), "iterrows"):
        return _from_pandas(source, name)
    if isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    if not isinstance(source, list | tuple | Set | Iterator | np.ndarray):
        raise InputError(f"{name}: expected a path or a table, not {type(source).__name__}.")
    rows = list(source)
    if rows and all(isinstance(row, Mapping) for row in rows):
        return pa.table(Fields(name).extend(rows).columns())
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        raise InputError(f"{name}: each row of a list must be a tuple of cells, or a dict.")
    if len(set(map(len, rows))) > 1:
        raise InputError(f"{name}: the rows differ in length.")
    columns = enumerate(zip(*rows, strict=True))
    return pa.table({str(place): list(map(cell_as_text, column)) for place, column in columns})


def _from_pandas(frame: Any, name: str) -> pa.Table:
    named = not all(isinstance(column, int) for column in frame.columns)
    # An index that has a name, or is text, was a column, and is most likely the key.
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    if named and levels:
        frame = frame.reset_index(levels)
    elif named and frame.index.name is None and frame.index.inferred_type == "string":
        frame = frame.reset_index(names=f"{PANDAS_INDEX}0__")
    columns: list[tuple[str, pa.Array]] = []
    for label, series in frame.items():
        if series.dtype == "object":  # It may mix text, numbers and containers.
            if {dict, list, tuple, set, np.ndarray} & set(map(type, series.to_numpy())):
                columns += _from_containers(str(label), series, name).items()
                continue
            series = series.astype("string")
        elif series.dtype.name.startswith("complex"):  # Arrow has no type for these.
            series = series.astype("string")
        columns.append((str(label), pa.array(series, from_pandas=True)))
    return pa.table([column for _, column in columns], [label for label, _ in columns])


def _from_containers(label: str, series: Any, name: str) -> dict[str, pa.Array]:
    try:
        return {label: pa.array(series, from_pandas=True)}
    except pa.ArrowException:
        cells = series.where(series.notna(), None)
        return Fields(name).extend({label: cell} for cell in cells).columns()
