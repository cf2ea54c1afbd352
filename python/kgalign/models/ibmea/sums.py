"""The default encoders, each a sum of vectors that is scaled to a fixed length.

Most sum fixed random vectors through learned gates. Two entities that sum the same ones come out
alike before any training, so a few steps suffice: they learn only which relations and attributes
correspond, and what each is worth.
"""

import math

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.features.roles import weighted_roles
from kgalign.features.text import rarity, tfidf
from kgalign.features.tokens import Tokens
from kgalign.graph import Task
from kgalign.models.ibmea.encoders import dropout
from kgalign.models.ibmea.sampling import EdgeLists
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.ibmea.sparse_matrix import Bags

# Tokens past this many share vectors, which adds less noise than the vectors' own overlap does.
_TOKEN_VECTORS = 1 << 16
_MOST_NEIGHBOURS = 128  # of an entity. A hub's lighter edges cost time, and add no accuracy.
_START = 0.1  # the length of a learned vector at first, so that the first step outweighs chance
_NOTHING = 1e-3  # a length under which a sum of unit vectors is no longer scaled up


class Gates(nn.Module):
    """For each kind of edge, a weight and a factor on each dimension. They start at 1."""

    def __init__(self, kinds: int, size: int) -> None:
        super().__init__()
        self.log_weight = nn.Parameter(torch.zeros(kinds, 1))
        self.shift = nn.Parameter(torch.zeros(kinds, size))

    def forward(self) -> Tensor:
        return self.log_weight.exp() * (1 + self.shift)


class DirectionEncoder(nn.Module):
    """What these encoders share: a mean of fixed length, under noise of a learned variance."""

    def __init__(self, size: int, config: IbmeaConfig) -> None:
        super().__init__()
        self.log_variance = nn.Parameter(torch.full((size,), 2 * math.log(config.initial_noise)))

    def gaussian(self, direction: Tensor) -> tuple[Tensor, Tensor]:
        mean = _unit(direction) * math.sqrt(direction.shape[1])
        return mean, self.log_variance.expand_as(mean)


class AnchorEncoder(DirectionEncoder):
    """Describes an entity by the links within two steps of it, and the relations that lead there.

    The two entities of a link share a random vector, their anchor. Nothing is learnt for any one
    entity, and an entity's own link is kept out of its description.
    """

    anchors: Tensor

    def __init__(self, task: Task, config: IbmeaConfig, typed: bool, device: torch.device) -> None:
        super().__init__(config.graph_size, config)
        count = sum(task.sizes)
        edges, weights, roles = weighted_roles(task.left, task.right, _MOST_NEIGHBOURS, typed)
        self._edges = EdgeLists(edges, weights, (count, roles, count), device)
        self._config, self._sampled = config, config.is_sampled(count)
        self.gates = nn.ModuleList(Gates(roles, config.graph_size) for _ in range(2))
        self.register_buffer("anchors", torch.zeros(count, config.graph_size))

    def place(self, links: Tensor, weights: Tensor) -> None:
        """Give these links fresh anchors, as long as their weights, in place of the old ones."""
        vectors = _random_units(len(links), self.anchors.shape[1], links.device)
        vectors *= weights[:, None]
        self.anchors.zero_()
        for ends in links.T:
            self.anchors.index_add_(0, ends, vectors)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """As if these entities had no link, which is how those to be aligned will look."""
        if self._sampled:
            entities, edges, rows = self._edges.two_hops(rows, self._config.fanout)
            anchors = self.anchors.index_select(0, entities).index_fill_(0, rows, 0)
        else:
            anchors, edges = self.anchors.index_fill(0, rows, 0), self._edges.whole
        near, far = self._spread(dropout(anchors, self._config.dropout), edges)
        return self.gaussian(self._join(near.index_select(0, rows), far.index_select(0, rows)))

    def all_means(self) -> Tensor:
        """Every entity's direction, less its own anchor, which comes back from its neighbours."""
        near, far = self._spread(self.anchors, self._edges.whole)
        share = torch.linalg.vecdot(far, self.anchors)
        share /= torch.linalg.vecdot(self.anchors, self.anchors).clamp(min=_NOTHING**2)
        return self._join(near, far.addcmul_(self.anchors, share[:, None], value=-1))

    def _spread(self, anchors: Tensor, edges: ops.TypedEdges) -> tuple[Tensor, Tensor]:
        near = _unit(ops.relational_sum(anchors, self.gates[0](), edges))
        return near, ops.relational_sum(near, self.gates[1](), edges)

    def _join(self, near: Tensor, far: Tensor) -> Tensor:
        return torch.add(_unit(far), near, alpha=self._config.residual)


class TokenEncoder(DirectionEncoder):
    """Encodes an entity's names, or its values, as the sum of its tokens' random vectors.

    As for images, the output has one more axis for each graph. The less that an entity shares with
    the other graph, the nearer it lies to that axis, and the nearer its cosines are to 0.
    """

    def __init__(
        self, tokens: Tokens, num_left: int, config: IbmeaConfig, device: torch.device
    ) -> None:
        super().__init__(config.feature_size + 2, config)
        rows, count = tokens.rows.copy(), len(tokens.rest)
        vectors = min(int(rows[:, 2].max(initial=0)) + 1, _TOKEN_VECTORS - 1)
        rows[:, 2] %= vectors
        self._edges = EdgeLists(rows, tokens.weights, (count, tokens.kinds, vectors), device)
        self._sampled = config.is_sampled(count)
        self._vectors = _random_units(vectors, config.feature_size, device)
        self._rest = torch.from_numpy(tokens.rest).to(device)[:, None].repeat(1, 2)
        self._rest[:num_left, 1] = self._rest[num_left:, 0] = 0
        self.gates = Gates(tokens.kinds, config.feature_size)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        edges = self._edges.of(rows) if self._sampled else self._edges.whole
        sums = ops.relational_sum(self._vectors, self.gates(), edges)
        sums = sums if self._sampled else sums.index_select(0, rows)
        return self.gaussian(torch.cat([sums, self._rest.index_select(0, rows)], 1))


class LinearBagEncoder(DirectionEncoder):
    """Encodes an entity's relations, or its attributes, as a tf-idf sum of learned vectors."""

    def __init__(self, bags: sparse.csr_array, config: IbmeaConfig, device: torch.device) -> None:
        super().__init__(config.feature_size, config)
        count, width = bags.shape
        self._bags = Bags(tfidf(bags, rarity(bags)), config.is_sampled(count), device)
        self.weight = nn.Parameter(_random_units(width, config.feature_size, device) * _START)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.gaussian(self._bags.times(self.weight, rows))


def _random_units(count: int, size: int, device: torch.device) -> Tensor:
    return torch.randint(2, (count, size), device=device).sub(0.5).mul_(2 / math.sqrt(size))


def _unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, eps=_NOTHING)
