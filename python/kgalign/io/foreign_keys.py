"""The identifiers of one source's entities, for the rows that refer to them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SetAside, positions
from kgalign.graph.vocabulary import Text
from kgalign.io.cells import Part, as_keys
from kgalign.io.log import Log
from kgalign.io.terms import contiguous, identifiers


def prefixed(prefix: str, keys: Text) -> Text:
    return pc.binary_join_element_wise(prefix, keys, "") if prefix else keys


class ForeignKeys:
    """Follows references from one table of a source to another."""

    def __init__(self, parts: Sequence[Part], log: Log) -> None:
        self._tables = {part.table.stem: part for part in parts if part.schema.has_entities}
        self._log = log

    def follow(self, part: Part, name: str, cells: Text, lines: np.ndarray) -> pa.Array:
        """The identifiers that a column's cells refer to. Null, and set aside, where none is."""
        table = part.schema.columns[name].table or part.table.stem
        if table not in self._tables:
            raise InputError(
                f"{part.table.name}: the column {name!r} refers to {table!r}, which is not one of "
                f"the tables of entities: {', '.join(map(repr, self._tables)) or 'there are none'}."
            )
        prefix = self._tables[table].schema.prefix
        # Tables with one prefix, such as the pieces of a large one, have their keys in common.
        keys = pa.concat_arrays(
            [p.keys for p in self._tables.values() if p.schema.prefix == prefix]
        )
        found = positions(identifiers(cells), keys)
        if (missing := found < 0).any():
            found[missing] = positions(as_keys(cells.filter(missing)), keys)
        if (missing := found < 0).any():
            example = f"line {lines[missing.argmax()]}: {cells[int(missing.argmax())].as_py()}"
            reason = f"cells of {name!r} that are no key of {table!r}"
            self._log.set_aside(SetAside(part.table.name, reason, int(missing.sum()), example))
        return contiguous(prefixed(prefix, keys.take(pa.array(found, mask=missing))))
