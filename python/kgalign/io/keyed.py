"""Finding the entities that a file's rows are about."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import Indices, positions
from kgalign.io.log import Log
from kgalign.io.terms import matches


@dataclass(frozen=True)
class Keys:
    """What a file may call one graph's entities: their identifiers, or a layout's numeric ids."""

    identifiers: pa.Array
    numbers: pa.Array | None

    def spelt_like(self, keys: pa.ChunkedArray) -> pa.Array:
        """Whichever of the two a file with these keys goes by."""
        if self.numbers is None or not matches(keys, r"^\d+$").any():
            return self.identifiers
        return max(
            self.numbers, self.identifiers, key=lambda own: (positions(keys, own) >= 0).sum()
        )


def share_out(
    source: str, rows: pa.Table, graphs: list[Keys], what: str, log: Log
) -> list[tuple[Indices, Indices]]:
    """For each graph, the entities in the column `key`, ascending, and the first row of each."""
    found = np.array([positions(rows["key"], keys.spelt_like(rows["key"])) for keys in graphs])
    homes = (found >= 0).sum(axis=0)
    if len(rows) and not homes.any():
        raise InputError(
            f"{source}: none of its {what} is for an entity that we know. It has "
            f"{rows['key'][0].as_py()!r}, and the graph has {graphs[0].identifiers[0].as_py()!r}."
        )
    if (homes > 1).any():
        raise InputError(
            f"{source}: {rows['key'][int(homes.argmax())].as_py()!r} is in both graphs, "
            f"perhaps for different things. Give each graph its own file of {what}."
        )
    shares, used = [], np.zeros(len(rows), bool)
    for entities in found:
        known = np.flatnonzero(entities >= 0)
        distinct, first = np.unique(entities[known], return_index=True)
        shares.append((distinct, known[first]))
        used[known[first]] = True
    log.drop(source, rows, homes == 0, f"{what} of entities that are in no triple")
    log.drop(source, rows, (homes > 0) & ~used, f"further {what} of the same entity")
    return shares
