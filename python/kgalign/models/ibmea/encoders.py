"""The paper's encoders. Each gives a Gaussian's mean and log-variance for some entities."""

import math

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.models.ibmea.sampling import sample_two_hops
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.ibmea.sparse_matrix import Bags

_DROPOUT_MASKS = 1024
_ROWS_FOR_COMPONENTS = 8192
_MAX_LOG_VARIANCE = 4.0


class AttentionNetwork(nn.Module):
    """Two graph attention layers, each with two averaged heads that have diagonal weights."""

    def __init__(self, config: IbmeaConfig) -> None:
        super().__init__()
        size, bound = config.graph_size, 1 / math.sqrt(2 * config.graph_size)
        self.residual = config.residual
        self.weight = nn.Parameter(torch.ones(2, 2, size))  # [layer, head, d]
        self.attention = nn.Parameter(torch.empty(2, 2, 2, size).uniform_(-bound, bound))

    def forward(self, table: Tensor, adjacency: ops.Adjacency, rows: Tensor | None) -> Tensor:
        """The output for `rows`, or for every entity."""
        first = ops.graph_attention(table, self.weight[0], self.attention[0], adjacency)
        second = ops.graph_attention(
            functional.elu(first), self.weight[1], self.attention[1], adjacency
        )
        output = _select(second, rows)
        return output.add_(_select(first, rows), alpha=self.residual) if self.residual else output


class GraphEncoder(nn.Module):
    """A learned vector for each entity, mixed with its neighbours' by attention."""

    def __init__(self, adjacency: ops.Adjacency, config: IbmeaConfig) -> None:
        super().__init__()
        count, size = adjacency.num_nodes, config.graph_size
        separate = config.graph_variance == "separate"
        self.adjacency = adjacency
        self.dropout = config.dropout
        self.fanout = config.fanout if config.is_sampled(count) else 0
        self.table = nn.Parameter(torch.randn(count, size).div_(math.sqrt(count)))
        self.mean_network = AttentionNetwork(config)
        self.variance_network = AttentionNetwork(config) if separate else None
        self.norm = nn.LayerNorm(size)
        self.variance_scale = nn.Parameter(torch.full((size,), float(separate)))
        self.variance_bias = nn.Parameter(torch.full((size,), 2 * math.log(config.initial_noise)))

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        table: Tensor = self.table
        adjacency = self.adjacency
        if self.fanout:
            entities, adjacency, rows = sample_two_hops(adjacency, rows, self.fanout)
            table = functional.embedding(entities, table, sparse=True)
        table = dropout(table, self.dropout if self.training else 0)
        mean = spread = self.mean_network(table, adjacency, rows)
        if self.variance_network is not None:
            spread = self.variance_network(table, adjacency, rows)
        return self.norm(mean), torch.addcmul(self.variance_bias, spread, self.variance_scale)

    def all_means(self) -> Tensor:
        """Every entity's mean, with no dropout."""
        return self.norm(self.mean_network(self.table, self.adjacency, None))


class FeatureEncoder(nn.Module):
    """A linear layer on fixed features, a ReLU, then a linear layer for each output."""

    def __init__(self, width: int, config: IbmeaConfig) -> None:
        super().__init__()
        size, bound = config.feature_size, 1 / math.sqrt(width)
        self.weight = nn.Parameter(torch.empty(width, size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(size).uniform_(-bound, bound))
        self.mean = nn.Linear(size, size)
        self.log_variance = nn.Linear(size, size)
        nn.init.constant_(self.log_variance.bias, 2 * math.log(config.initial_noise))

    def outputs(self, projected: Tensor) -> tuple[Tensor, Tensor]:
        """The rest of the encoder, given the features times `weight`."""
        hidden = (projected + self.bias).relu_()
        # A hub's bag is large, and the first step that draws it must not overflow.
        return self.mean(hidden), self.log_variance(hidden).clamp(max=_MAX_LOG_VARIANCE)


class BagEncoder(FeatureEncoder):
    """Encodes an entity's relations, or its attributes."""

    def __init__(self, bags: sparse.csr_array, config: IbmeaConfig, device: torch.device) -> None:
        super().__init__(bags.shape[1], config)
        self.bags = Bags(bags, config.is_sampled(bags.shape[0]), device)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.outputs(self.bags.times(self.weight, rows))


class ImageEncoder(FeatureEncoder):
    """Encodes an entity's image, as a correction to the vector's principal components.

    One model embedded both graphs' images, so they are comparable before any training. A network
    that starts afresh from a few thousand links loses most of that.

    The output has one more axis for each graph, along which its entities with no image lie. Their
    cosine with anything in the other graph is then 0: no evidence either way.
    """

    def __init__(self, vectors: Tensor, num_left: int, config: IbmeaConfig) -> None:
        count, width = vectors.shape
        super().__init__(width, config)
        self.vectors, self.dropout, self.anchor = vectors, config.image_dropout, config.image_anchor
        sample = vectors[:: math.ceil(count / _ROWS_FOR_COMPONENTS)]
        axes = torch.svd_lowrank(sample, min(config.feature_size, *sample.shape))[2]
        axes = functional.pad(axes, (0, config.feature_size - axes.shape[1]))
        self.components = functional.normalize(vectors @ axes)
        self.absent = (~vectors.any(1, keepdim=True)).float().repeat(1, 2)
        self.absent[:num_left, 1] = self.absent[num_left:, 0] = 0

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.vectors.index_select(0, rows)
        vectors = dropout(vectors, self.dropout if self.training else 0)
        # Scaled as if each input had variance 1, so that the bias does not drown them.
        mean, log_variance = self.outputs(vectors @ self.weight * math.sqrt(vectors.shape[1]))
        if self.anchor:
            mean = functional.normalize(mean) + self.anchor * self.components.index_select(0, rows)
            mean = mean * math.sqrt(mean.shape[1] / (1 + self.anchor**2))
        absent = self.absent.index_select(0, rows)
        mean = torch.cat([mean * (1 - absent.sum(1, True)), absent * math.sqrt(mean.shape[1])], 1)
        return mean, torch.cat([log_variance, log_variance[:, :1].expand(-1, 2)], 1)


def _select(table: Tensor, rows: Tensor | None) -> Tensor:
    return table if rows is None else table.index_select(0, rows)


def dropout(table: Tensor, rate: float) -> Tensor:
    """Each row picks one of many fresh masks, since a CPU is slow to draw one for every row."""
    if not rate:
        return table
    count, size = table.shape
    masks = functional.dropout(table.new_ones(min(count, _DROPOUT_MASKS), size), rate)
    return table * masks.index_select(0, torch.randint(len(masks), (count,), device=table.device))
