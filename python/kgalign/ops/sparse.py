"""Products of rows that never hold the whole result, on the CPU kernels.

The references do hold it, so they only specify the kernels. Dense rows on a GPU stay there.
"""

from copy import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from . import native

type Vectors = csr_array | torch.Tensor
"""A float32 row for each entity, sparse or dense."""
_ON_CPU = torch.empty(0, dtype=torch.float32, device="cpu")
FEW = 256
"""Up to so many rows or cells, scipy takes longer over its arguments than numpy over the work."""
_NO_CELLS = csr_array((1, 1), dtype=np.float32)
_GATHERED = 1 << 26  # numbers of each side's rows that a GPU holds at once: 256 MB


def assembled(values: NDArray, columns: NDArray, starts: NDArray, width: int) -> csr_array:
    """A matrix from parts that fit together. For a few rows, scipy's checks cost the most."""
    index = np.int32 if max(starts[-1], width) < 2**31 else np.int64
    matrix = copy(_NO_CELLS)
    matrix.data, matrix._shape = values, (len(starts) - 1, int(width))
    matrix.indices, matrix.indptr = (part.astype(index, copy=False) for part in (columns, starts))
    return matrix


def take_rows(matrix: csr_array, rows: NDArray[np.integer]) -> csr_array:
    """`matrix[rows]`, for rows from 0."""
    if len(rows) > FEW:
        return matrix[rows]
    first, last = matrix.indptr[rows], matrix.indptr[rows + 1]
    starts = np.concatenate([[0], np.cumsum(last - first)])
    cells = np.arange(starts[-1]) + np.repeat(first - starts[:-1], last - first)
    return assembled(matrix.data[cells], matrix.indices[cells], starts, matrix.shape[1])


def pair_dots(left: Vectors, right: Vectors, pairs: NDArray[np.int64]) -> NDArray[np.float32]:
    """`left[i] . right[j]` for each pair (i, j)."""
    if isinstance(left, csr_array) != isinstance(right, csr_array):
        raise ValueError("the rows must be both sparse or both dense")
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"rows of {left.shape[1]} and of {right.shape[1]} columns have no dot")
    if isinstance(left, torch.Tensor) and not left.is_cpu:
        blocks = _tensor(pairs, np.int64).to(left.device).split(_GATHERED // max(left.shape[1], 1))
        return torch.cat([_dots(left, right, block) for block in blocks]).numpy(force=True)
    dots = torch.empty(len(pairs), dtype=torch.float32)
    _call(
        "pair_dots",
        **_operand("left", left),
        **_operand("right", right),
        width=right.shape[1],
        num_pairs=len(pairs),
        pairs=_tensor(pairs, np.int64),
        dots=dots,
    )
    return dots.numpy()


def spread(matrix: csr_array, vectors: torch.Tensor) -> torch.Tensor:
    """`matrix @ vectors`, on every core."""
    return torch.nn.functional.embedding_bag(
        torch.from_numpy(matrix.indices),
        vectors,
        torch.from_numpy(matrix.indptr),
        mode="sum",
        per_sample_weights=torch.from_numpy(matrix.data),
        include_last_offset=True,
    )


def top_product(left: csr_array, right: csr_array, k: int) -> csr_array:
    """`left @ right`, with only the k largest entries of each row. Lower columns win ties."""
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"can't multiply shapes {left.shape} and {right.shape}")
    room = np.where(np.diff(left.indptr) > 0, k, 0)
    product = _top_entries(left, right, room, right.shape[1])
    product.eliminate_zeros()
    return product


def top_entries(matrix: csr_array, k: int) -> csr_array:
    """The k largest entries of each row, best first. Lower columns win ties."""
    return _top_entries(matrix, None, np.minimum(np.diff(matrix.indptr), k), matrix.shape[1])


def shortened(matrix: csr_array, k: int) -> csr_array:
    """The matrix with at most k entries in a row, the largest, in any order."""
    return matrix if np.diff(matrix.indptr).max(initial=0) <= k else top_entries(matrix, k)


def pair_dots_reference(
    left: Vectors, right: Vectors, pairs: NDArray[np.int64]
) -> NDArray[np.float32]:
    return np.asarray(_dots(left, right, pairs))


def top_product_reference(left: csr_array, right: csr_array, k: int) -> csr_array:
    product = left @ right
    product.eliminate_zeros()
    return top_entries_reference(product, k)


def top_entries_reference(matrix: csr_array, k: int) -> csr_array:
    lengths = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    kept = order[np.arange(len(order)) - matrix.indptr[rows] < k]
    starts = np.append(0, np.minimum(lengths, k).cumsum())
    return csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def _dots(left: Vectors, right: Vectors, pairs: Any) -> Any:
    return (left[pairs[:, 0]] * right[pairs[:, 1]]).sum(1)


def _top_entries(
    left: csr_array, right: csr_array | None, room: NDArray[np.integer], width: int
) -> csr_array:
    starts = np.concatenate([[0], np.cumsum(room)])
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    _call(
        "top_entries",
        **_operand("left", left),
        **_operand("right", right),
        width=width,
        starts=_tensor(starts, np.int64),
        columns=torch.from_numpy(columns),
        values=torch.from_numpy(values),
    )
    return assembled(values, columns, starts, width)


def _operand(side: str, rows: Vectors | None) -> dict[str, Any]:
    starts = columns = values = None
    wide = isinstance(rows, csr_array) and rows.indptr.dtype != np.int32
    if isinstance(rows, csr_array):
        starts = _tensor(rows.indptr, np.int64 if wide else np.int32)
        columns = _tensor(rows.indices, np.int32)
        values = _tensor(rows.data, np.float32)
    elif rows is not None:
        values = rows.float().contiguous()
    return {
        f"{side}_rows": 0 if rows is None else rows.shape[0],
        f"{side}_wide": wide,
        f"{side}_starts": starts,
        f"{side}_columns": columns,
        f"{side}_values": values,
    }


def _tensor(array: NDArray[Any], dtype: type) -> torch.Tensor:
    array = np.ascontiguousarray(array, dtype)
    return torch.from_numpy(array if array.flags.writeable else array.copy())


def _call(kernel: str, **fields: Any) -> None:
    native.call(kernel, _ON_CPU, **fields)
