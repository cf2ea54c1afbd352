"""IBMEA's encoders. Each gives a Gaussian's mean and log-variance for the entities asked for."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.models.ibmea.config import IbmeaConfig

_DROPOUT_MASKS = 1024
_ENTRIES_A_PIECE = 128
_MAX_LOG_VARIANCE = 4.0


class AttentionNetwork(nn.Module):
    """Two graph attention layers, each with two averaged heads that have diagonal weights."""

    def __init__(self, config: IbmeaConfig) -> None:
        super().__init__()
        size, bound = config.graph_size, 1 / math.sqrt(2 * config.graph_size)
        self.residual = config.residual
        self.weight = nn.Parameter(torch.ones(2, 2, size))  # [layer, head, d]
        self.attention = nn.Parameter(torch.empty(2, 2, 2, size).uniform_(-bound, bound))

    def forward(self, table: Tensor, adjacency: ops.Adjacency, rows: Tensor) -> Tensor:
        first = ops.graph_attention(table, self.weight[0], self.attention[0], adjacency)
        hidden = functional.elu(first)
        second = ops.graph_attention(hidden, self.weight[1], self.attention[1], adjacency)
        output = second.index_select(0, rows)
        return output + self.residual * first.index_select(0, rows) if self.residual else output


class GraphEncoder(nn.Module):
    """A learned vector for each entity, mixed with its neighbours' by attention."""

    def __init__(self, adjacency: ops.Adjacency, config: IbmeaConfig) -> None:
        super().__init__()
        count, size = adjacency.num_nodes, config.graph_size
        separate = config.graph_variance == "separate"
        self.adjacency = adjacency
        self.dropout = config.dropout
        self.table = nn.Parameter(torch.randn(count, size) / math.sqrt(count))
        self.mean_network = AttentionNetwork(config)
        self.variance_network = AttentionNetwork(config) if separate else None
        self.norm = nn.LayerNorm(size)
        self.variance_scale = nn.Parameter(torch.full((size,), float(separate)))
        self.variance_bias = nn.Parameter(torch.full((size,), 2 * math.log(config.initial_noise)))

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        table = self._dropped_table() if self.training and self.dropout else self.table
        mean = spread = self.mean_network(table, self.adjacency, rows)
        if self.variance_network is not None:
            spread = self.variance_network(table, self.adjacency, rows)
        return self.norm(mean), torch.addcmul(self.variance_bias, spread, self.variance_scale)

    def _dropped_table(self) -> Tensor:
        # Each row picks one of many fresh masks. On a CPU, drawing a mask of the table's size takes
        # as long as an attention layer.
        count, size = self.table.shape
        masks = functional.dropout(self.table.new_ones(_DROPOUT_MASKS, size), self.dropout)
        picks = torch.randint(_DROPOUT_MASKS, (count,), device=masks.device)
        return self.table * masks.index_select(0, picks)


class FeatureEncoder(nn.Module):
    """A linear layer on fixed features, a ReLU, then a linear layer for each output."""

    def __init__(self, features: "Vectors | Bags", config: IbmeaConfig) -> None:
        super().__init__()
        size = config.feature_size
        self.features = features
        bound = 1 / math.sqrt(features.width)
        self.weight = nn.Parameter(torch.empty(features.width, size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(size).uniform_(-bound, bound))
        self.mean = nn.Linear(size, size)
        self.log_variance = nn.Linear(size, size)
        nn.init.constant_(self.log_variance.bias, 2 * math.log(config.initial_noise))

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        hidden = (self.features.project(rows, self.weight) + self.bias).relu_()
        # A hub's bag is large, and the first step that draws it must not overflow.
        return self.mean(hidden), self.log_variance(hidden).clamp(max=_MAX_LOG_VARIANCE)


class Vectors:
    """A dense row of features for each entity."""

    def __init__(self, vectors: np.ndarray, device: torch.device) -> None:
        self.width = vectors.shape[1]
        self._vectors = torch.from_numpy(vectors).to(device)

    def project(self, rows: Tensor, weight: Tensor) -> Tensor:
        return self._vectors.index_select(0, rows) @ weight


class Bags:
    """A sparse row of features for each entity."""

    def __init__(self, bags: sparse.csr_array, device: torch.device) -> None:
        self.width = bags.shape[1]
        self._matrices = [_SparseMatrix(matrix, device) for matrix in (bags, bags.T.tocsr())]

    def project(self, rows: Tensor, weight: Tensor) -> Tensor:
        # All rows and then a choice: choosing first would give each step another shape.
        return _SparseProduct.apply(weight, *self._matrices).index_select(0, rows)


class _SparseMatrix:
    """Multiplies in two steps, summing short pieces of rows and then each row's pieces.

    A GPU sums a bag serially, and a common relation's bag holds most of the entities.
    """

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        row_starts = matrix.indptr[:-1]
        starts = np.union1d(row_starts, np.arange(0, matrix.nnz, _ENTRIES_A_PIECE))
        self._columns, self._piece_starts, self._pieces, self._row_starts = (
            torch.tensor(array, dtype=torch.int64, device=device)
            for array in (
                matrix.indices,
                starts,
                np.arange(len(starts)),
                np.searchsorted(starts, row_starts),
            )
        )
        self._values = torch.tensor(matrix.data, dtype=torch.float32, device=device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        sums = partial(functional.embedding_bag, mode="sum")
        pieces = sums(
            self._columns, dense.detach(), self._piece_starts, per_sample_weights=self._values
        )
        return sums(self._pieces, pieces, self._row_starts)


class _SparseProduct(torch.autograd.Function):
    """A fixed sparse matrix times a weight. torch's own backward pass sorts the entries each time."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, matrix: _SparseMatrix, transposed: _SparseMatrix
    ) -> Tensor:
        ctx.transposed = transposed
        return matrix @ weight

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed @ gradient, None, None
