"""OTEA's parameters: two embedded graphs, the mappings between them, and a critic of each mapping.

Mappings and critics are stacked along a first axis of directions: left to right, and then right to
left if the model is dual.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgalign.graph import Task
from kgalign.models.otea.settings import OteaConfig

# Entities are normalised on lookup, so a small start lets the first steps set their directions.
_ENTITY_SCALE = 1e-3
_RELATION_SCALE = 0.02


class Critics(nn.Module):
    """A two-layer perceptron for each direction. It needs no last bias, which would cancel."""

    def __init__(self, directions: int, config: OteaConfig) -> None:
        super().__init__()
        self._clip, size = config.critic_clip, config.critic_size
        self.hidden, self.bias, self.output = (
            nn.Parameter(torch.empty(directions, *shape).uniform_(-self._clip, self._clip))
            for shape in ((config.dimension, size), (1, size), (1, size))
        )

    def forward(self, vectors: Tensor) -> Tensor:
        """The mean score of [directions, n, d] vectors, summed over the directions."""
        activity = torch.baddbmm(self.bias, vectors, self.hidden).relu_().mean(1, keepdim=True)
        return (activity * self.output).sum()

    @torch.no_grad()
    def clip(self) -> None:
        """Bound the weights, and so the critics' Lipschitz constant."""
        for weight in self.parameters():
            weight.clamp_(-self._clip, self._clip)


class Otea(nn.Module):
    """`entities` and `relations` hold the left graph's rows and then the right's."""

    entities: Tensor
    relations: Tensor

    def __init__(self, task: Task, config: OteaConfig) -> None:
        super().__init__()
        size, directions = config.dimension, 2 if config.dual else 1
        entities = sum(task.sizes)
        relations = task.left.num_relations + task.right.num_relations
        # Buffers, because they are updated a few rows at a time and never get a whole gradient.
        self.register_buffer("entities", _ENTITY_SCALE * torch.randn(entities, size))
        self.register_buffer("relations", _RELATION_SCALE * torch.randn(relations, size))
        # Both graphs start out at random, so any rotation is as good as another. The second
        # mapping starts as the inverse of the first, so that they pull the entities the same way.
        rotation = nn.init.orthogonal_(torch.empty(size, size))
        self.mappings = nn.Parameter(torch.stack([rotation, rotation.T][:directions]))
        self.critics = Critics(directions, config)

    def translate(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Each direction's mapped sources and its targets, from [2, n, d] pairs of vectors."""
        unit, directions = functional.normalize(pairs, dim=2), len(self.mappings)
        return unit[:directions] @ self.mappings.mT, unit.flip(0)[:directions]

    def l21_norm(self) -> Tensor:
        """The sum of the lengths of the mappings' rows."""
        return self.mappings.norm(dim=2).sum()

    @torch.no_grad()
    def orthogonality_gaps(self) -> Tensor:
        """The Frobenius norm of M Mᵀ - I, for each mapping."""
        identity = torch.eye(self.mappings.shape[1], device=self.mappings.device)
        return (self.mappings @ self.mappings.mT - identity).norm(dim=(1, 2))
