"""The few operations on Arrow tables from which a pair's evidence is gathered."""

import numpy as np
import pyarrow as pa

from kgalign.graph import Indices


def numbered(pairs: Indices) -> pa.Table:
    """`pair`, which is the row, `left_entity` and `right_entity`."""
    return pa.table(
        {"pair": np.arange(len(pairs)), "left_entity": pairs[:, 0], "right_entity": pairs[:, 1]}
    )


def joined(table: pa.Table, other: pa.Table, keys: str | list[str]) -> pa.Table:
    """The inner join, in any order."""
    return table.join(other, keys, join_type="inner")


def lacking(table: pa.Table, other: pa.Table, keys: list[str]) -> pa.Table:
    """The rows whose keys the other table lacks, in any order."""
    return table.join(other.select(keys), keys, join_type="left anti")


def ordered(table: pa.Table, keys: list[str]) -> pa.Table:
    """Sort by the keys, downwards by those that start with a minus."""
    return table.sort_by(
        [(key.lstrip("-"), "descending" if key[0] == "-" else "ascending") for key in keys]
    )


def firsts(table: pa.Table, keys: list[str]) -> pa.Table:
    """The first row for each value of the keys, in the table's order."""
    keyed = table.select(keys).append_column("row", pa.array(np.arange(len(table))))
    rows = keyed.group_by(keys).aggregate([("row", "min")])["row_min"]
    return table.take(np.sort(rows.to_numpy()))


def paired_off(table: pa.Table, left: str, right: str) -> pa.Table:
    """Taken greedily in the table's order: rows that repeat neither of these within a `pair`."""
    rest = table.select(["pair", left, right]).append_column("at", pa.array(np.arange(len(table))))
    taken = [np.empty(0, np.int64)]
    while len(rest):
        rest = rest.sort_by("at")
        best = [firsts(rest, ["pair", end])["at"].to_numpy() for end in (left, right)]
        taken.append(np.intersect1d(*best))
        for end in (left, right):
            rest = lacking(rest, table.take(taken[-1]), ["pair", end])
    return table.take(np.sort(np.concatenate(taken)))
