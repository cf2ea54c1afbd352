"""Small helpers for float32 CSR matrices."""

from copy import copy

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.ops.sparse import FEW, assembled, take_rows

_TERMS_AN_ENTRY = 1000  # sorting an entry's terms costs about as much as this many columns


def count_matrix(
    rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]
) -> csr_array:
    """How often each (row, column) occurs, as float32."""
    if len(rows) <= FEW:
        keys, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
        starts = np.bincount((keys >> 32) + 1, minlength=shape[0] + 1).cumsum()
        return assembled(counts.astype(np.float32), keys & 0xFFFFFFFF, starts, shape[1])
    cells = (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))
    return csr_array((np.ones(len(rows), np.float32), cells), shape=shape)


def unit_rows(matrix: csr_array) -> csr_array:
    """Scale each row that has entries to length 1."""
    scale = 1 / np.maximum(row_norms(matrix), 1e-12)
    return with_values(matrix, matrix.data * np.repeat(scale, np.diff(matrix.indptr)))


def row_norms(matrix: csr_array) -> NDArray[np.float32]:
    """The length of each row."""
    return np.sqrt(row_sums(with_values(matrix, matrix.data**2)))


def with_values(matrix: csr_array, values: NDArray[np.floating]) -> csr_array:
    """A matrix with the same cells, which it shares, and these values."""
    same = copy(matrix)  # a new one would check the cells again
    same.data = values.astype(np.float32, copy=False)
    return same


def scale_columns(matrix: csr_array, scale: NDArray[np.floating]) -> csr_array:
    """Multiply each column by its scale."""
    return with_values(matrix, matrix.data * scale[matrix.indices].astype(np.float32))


def row_of_entries(matrix: csr_array) -> NDArray[np.int64]:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def indicator(matrix: csr_array) -> csr_array:
    """Ones in the matrix's cells, which it shares."""
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def row_sums(matrix: csr_array) -> NDArray[np.float32]:
    """The sum of each row."""
    sums, filled = np.zeros(matrix.shape[0], np.float32), np.flatnonzero(np.diff(matrix.indptr))
    sums[filled] = np.add.reduceat(matrix.data, matrix.indptr[filled])
    return sums


def product(left: csr_array, right: csr_array) -> csr_array:
    """`left @ right`. scipy's takes time for each column, which a few short rows can't afford."""
    if _TERMS_AN_ENTRY * left.nnz > right.shape[1]:
        return left @ right
    rows = take_rows(right, left.indices)
    terms = rows.data * np.repeat(left.data, np.diff(rows.indptr))
    result = assembled(terms, rows.indices, rows.indptr[left.indptr], right.shape[1])
    result.sum_duplicates()
    return result


def shares_of_rows(matrix: csr_array) -> csr_array:
    """Scale each row that has entries to sum to 1."""
    scale = 1 / np.maximum(row_sums(matrix), 1e-12)
    return with_values(matrix, matrix.data * np.repeat(scale, np.diff(matrix.indptr)))


def chosen_cells(matrix: csr_array, chosen: NDArray[np.bool_]) -> csr_array:
    """The matrix with only these of its stored values."""
    starts = np.concatenate([[0], np.cumsum(chosen)])[matrix.indptr]
    return assembled(matrix.data[chosen], matrix.indices[chosen], starts, matrix.shape[1])
