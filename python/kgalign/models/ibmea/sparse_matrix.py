"""A fixed sparse matrix, to multiply learned weights by."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

_ENTRIES_A_PIECE = 128


class SparseMatrix:
    """`matrix @ weight`, with a gradient for `weight` that needs no sort and no wait."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._rows, self._columns = _Rows(matrix, device), _Rows(matrix.T.tocsr(), device)

    def __matmul__(self, weight: Tensor) -> Tensor:
        return _Product.apply(weight, self._rows, self._columns)


class Bags:
    """A sparse row for each entity, of which a step multiplies some."""

    def __init__(self, bags: sparse.csr_array, sampled: bool, device: torch.device) -> None:
        self._bags = bags
        self._whole = None if sampled else SparseMatrix(bags, device)

    def times(self, weight: Tensor, rows: Tensor) -> Tensor:
        """`bags[rows] @ weight`"""
        if self._whole is None:
            return SparseMatrix(self._bags[rows.cpu().numpy()], rows.device) @ weight
        # All rows and then a choice: choosing first would give each step another shape.
        return (self._whole @ weight).index_select(0, rows)


class _Rows:
    """Multiplies in two steps, summing short pieces of rows and then each row's pieces.

    A GPU sums a bag serially, and a common relation's bag holds most of the entities.
    """

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        indices = partial(torch.tensor, dtype=torch.int64, device=device)
        row_starts = matrix.indptr[:-1]
        starts = np.union1d(row_starts, np.arange(0, matrix.nnz, _ENTRIES_A_PIECE))
        self._values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        self._columns, self._piece_starts = indices(matrix.indices), indices(starts)
        self._pieces = torch.arange(len(starts), device=device)
        self._row_starts = indices(np.searchsorted(starts, row_starts))

    def __matmul__(self, dense: Tensor) -> Tensor:
        sums = partial(functional.embedding_bag, mode="sum")
        pieces = sums(
            self._columns, dense.detach(), self._piece_starts, per_sample_weights=self._values
        )
        return sums(self._pieces, pieces, self._row_starts)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: _Rows, columns: _Rows) -> Tensor:
        ctx.columns = columns
        return rows @ weight

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.columns @ gradient, None, None
