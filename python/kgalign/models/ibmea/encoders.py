"""IBMEA's encoders. Each gives a Gaussian's mean and log-variance for the entities asked for."""

import math
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.models.ibmea.config import IbmeaConfig

_DROPOUT_MASKS = 1024


class AttentionNetwork(nn.Module):
    """Two graph attention layers, each with two averaged heads that have diagonal weights."""

    def __init__(self, size: int, config) -> None:
        super().__init__()
        self.config = config
        self.weight = nn.Parameter(
            torch.ones(config.layers, config.heads, size)
        )  # [layer, head, d]
        bound = 1 / math.sqrt(2 * size)
        self.attention = nn.Parameter(
            torch.empty(config.layers, config.heads, 2, size).uniform_(-bound, bound)
        )

    def forward(self, table: Tensor, adjacency: ops.Adjacency, rows: Tensor) -> Tensor:
        hidden, outputs = table, []
        for layer in range(self.config.layers):
            if layer and self.config.elu:
                hidden = functional.elu(hidden)
            if layer and self.config.hidden_dropout:
                hidden = functional.dropout(hidden, self.config.hidden_dropout, self.training)
            hidden = ops.graph_attention(
                hidden, self.weight[layer], self.attention[layer], adjacency
            )
            if layer == self.config.layers - 1 or self.config.concat or self.config.skip:
                outputs.append(hidden.index_select(0, rows))
        if self.config.concat == 1:
            return torch.cat(outputs, 1)
        if self.config.concat == 2:
            return torch.cat([functional.layer_norm(o, o.shape[1:], eps=1e-9) for o in outputs], 1)
        if self.config.skip:
            return outputs[-1] + self.config.skip * outputs[-2]
        return outputs[-1]


class GraphEncoder(nn.Module):
    """A learned vector for each entity, mixed with its neighbours' by attention."""

    def __init__(self, adjacency: ops.Adjacency, num_entities: int, config: IbmeaConfig) -> None:
        super().__init__()
        size = config.graph_size
        self.adjacency = adjacency
        self.dropout = config.dropout
        self.table = nn.Parameter(
            torch.randn(num_entities, size) / math.sqrt(num_entities) * config.init
        )
        self.mean_network = AttentionNetwork(size, config)
        separate = config.graph_variance == "separate"
        self.variance_network = AttentionNetwork(size, config) if separate else None
        size *= config.layers if config.concat else 1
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
        masks = functional.dropout(
            self.table.new_ones(_DROPOUT_MASKS, self.table.shape[1]), self.dropout
        )
        picks = torch.randint(_DROPOUT_MASKS, (len(self.table),), device=masks.device)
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
        return self.mean(hidden), self.log_variance(hidden)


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
    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._columns = torch.tensor(matrix.indices, dtype=torch.int64, device=device)
        self._starts = torch.tensor(matrix.indptr[:-1], dtype=torch.int64, device=device)
        self._values = torch.tensor(matrix.data, dtype=torch.float32, device=device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self._columns, dense.detach(), self._starts, mode="sum", per_sample_weights=self._values
        )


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
