"""Sorting rows of indices and dropping the repeats."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import Indices


def distinct_rows(columns: Sequence[NDArray[np.integer]]) -> tuple[Indices, Indices]:
    """Sort the rows that these non-negative columns make.

    Returns the distinct rows, and the rows that were dropped as repeats.
    """
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    if math.prod(sizes) >= 2**63:
        rows = np.column_stack(columns).astype(np.int64)[np.lexsort(columns[::-1])]
        repeat = np.r_[False, (rows[1:] == rows[:-1]).all(axis=1)]
        return rows[~repeat], rows[repeat]

    # One key a row sorts more than ten times as fast as lexsort.
    keys = np.zeros(len(columns[0]), np.int64)
    for column, size in zip(columns, sizes, strict=True):
        keys *= size
        keys += column
    keys.sort()
    repeat = np.zeros(len(keys), bool)
    repeat[1:] = keys[1:] == keys[:-1]
    return _unpack(keys[~repeat], sizes), _unpack(keys[repeat], sizes)


def _unpack(keys: Indices, sizes: list[int]) -> Indices:
    rows = np.empty((len(keys), len(sizes)), np.int64)
    for column in reversed(range(len(sizes))):
        np.divmod(keys, sizes[column], out=(keys, rows[:, column]))
    return rows
