"""Python's values, which may nest and may differ in type from row to row, as columns of text."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from kgalign.io import limits
from kgalign.io.tables.typed import as_lists

_PLAIN = (str, int, float, type(None))
_CONTAINERS = (dict, list, tuple, set, np.ndarray, Mapping)


def cell_as_text(cell: object) -> str | None:
    if type(cell) is str:
        return cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    return cell if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


class Fields:
    """Gathers the fields of records. As in a typed table, `life.born` is a field of `life`."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._found: dict[str, tuple[list[int], list[str | None]]] = defaultdict(lambda: ([], []))
        self.rows = 0

    def __len__(self) -> int:
        return len(self._found)

    def extend(self, records: Iterable[Mapping[str, object]]) -> "Fields":
        for record in records:
            for name, value in record.items():
                self._add(str(name), value, 1)
            self.rows += 1
            limits.check_count(self._where, len(self._found), limits.COLUMNS, "columns")
        return self

    def _add(self, name: str, value: object, depth: int) -> None:
        if not isinstance(value, _PLAIN) and isinstance(value, _CONTAINERS):
            limits.check_count(self._where, depth, limits.JSON_NESTING, "nested values")
            limits.check_count(self._where, len(name), limits.NAME_BYTES, "bytes a field's name")
            if isinstance(value, Mapping):
                for field, item in value.items():
                    self._add(f"{name}.{field}", item, depth + 1)
            else:
                for item in value:
                    self._add(name, item, depth + 1)
        elif text := str(value).lower() if isinstance(value, bool) else cell_as_text(value):
            rows, values = self._found[name]
            rows.append(self.rows)
            values.append(text)

    def columns(self) -> dict[str, pa.Array]:
        """Text, or lists of it for a field that some record has more than once."""
        columns = {}
        for name, (own, texts) in self._found.items():
            rows, values = np.array(own), pa.array(texts, pa.string())
            if (np.diff(rows) == 0).any():
                columns[name] = as_lists(rows, values, self.rows)
            else:
                places = np.full(self.rows, -1)
                places[rows] = np.arange(len(rows))
                columns[name] = values.take(pa.array(places, mask=places < 0))
        return columns
