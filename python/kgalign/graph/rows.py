"""Rows of indices: sorting them, dropping the repeats, and summing by them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import Floats, Indices


def distinct_rows(columns: Sequence[NDArray[np.integer]]) -> tuple[Indices, Indices]:
    """Sort the rows that these non-negative columns make.

    Returns the distinct rows, and the rows that were dropped as repeats.
    """
    sizes = _sizes(columns)
    if math.prod(sizes) >= 2**63:
        rows = np.column_stack(columns).astype(np.int64)[np.lexsort(columns[::-1])]
        repeat = np.r_[False, (rows[1:] == rows[:-1]).all(axis=1)]
        return rows[~repeat], rows[repeat]

    keys = _pack(columns, sizes)
    keys.sort()
    repeat = np.zeros(len(keys), bool)
    repeat[1:] = keys[1:] == keys[:-1]
    return _unpack(keys[~repeat], sizes), _unpack(keys[repeat], sizes)


def row_order(columns: Sequence[NDArray[np.integer]]) -> tuple[Indices, NDArray[np.bool_]]:
    """The order that sorts these rows, and which of the sorted rows repeat the one before."""
    sizes, count = _sizes(columns), len(columns[0])
    if math.prod(sizes) >= 2**63:
        order = np.lexsort(columns[::-1])
        ranked = [column[order] for column in columns]
    elif math.prod(sizes) << (bits := count.bit_length()) >= 2**63:
        order = np.argsort(keys := _pack(columns, sizes))
        ranked = [keys[order]]
    else:  # Sorting with each row's place in the low bits is several times an argsort's speed.
        keys = _pack([*columns, order := np.arange(count)], [*sizes, 1 << bits])
        keys.sort()
        np.bitwise_and(keys, (1 << bits) - 1, out=order)
        ranked = [np.right_shift(keys, bits, out=keys)]
    repeat = np.zeros(count, bool)
    repeat[1:] = np.all([column[1:] == column[:-1] for column in ranked], axis=0)
    return order, repeat


def _sizes(columns: Sequence[NDArray[np.integer]]) -> list[int]:
    return [int(column.max(initial=0)) + 1 for column in columns]


def _pack(columns: Sequence[NDArray[np.integer]], sizes: list[int]) -> Indices:
    """One key a row, which sorts more than ten times as fast as lexsort."""
    keys = columns[0].astype(np.int64)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        keys *= size
        keys += column
    return keys


def _unpack(keys: Indices, sizes: list[int]) -> Indices:
    rows = np.empty((len(keys), len(sizes)), np.int64)
    for column in reversed(range(len(sizes))):
        np.divmod(keys, sizes[column], out=(keys, rows[:, column]))
    return rows


def digests(
    owner: Indices, columns: Sequence[NDArray[np.integer] | int], size: int
) -> NDArray[np.uint64]:
    """For each owner, a hash of its rows that does not depend on their order."""
    mixed, totals = np.zeros(len(owner), np.uint64), np.zeros(size, np.uint64)
    for column in columns:
        mixed = scrambled(mixed + np.asarray(column).astype(np.uint64))
    np.add.at(totals, owner, mixed)
    return totals


def scrambled(keys: NDArray[np.integer]) -> NDArray[np.uint64]:
    """A distinct number for each key, in no order: SplitMix64's output function."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Every number of each range, after the position of the range that it is in."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def sums(group: Indices, values: NDArray, count: int) -> Floats:
    """The sum of the values of each of so many groups."""
    return np.bincount(group, values, count).astype(float, copy=False)
