"""TransE on one graph."""

import math

import torch
from torch import Tensor

from kgalign import ops
from kgalign.models.otea.settings import OteaConfig
from kgalign.models.steps import replayed, shuffled_batches

_FEWEST_BATCHES = 8  # with one step an epoch, a small graph would hardly move


class TransE:
    """Trains `entities` and `relations` in place, so that head + relation lands near the tail."""

    def __init__(
        self, entities: Tensor, relations: Tensor, triples: Tensor, config: OteaConfig
    ) -> None:
        self._config = config
        self._triples = triples.to(entities.device)
        batches = max(math.ceil(len(triples) / config.triple_batch), _FEWEST_BATCHES)
        self._batch_size = max(len(triples) // batches, 1)
        self._sampler = ops.NegativeSampler(self._triples, len(entities), len(relations))
        self._step = ops.TransEAdam(entities, relations, lr=config.triple_rate)

    def train_epoch(self) -> Tensor:
        """One pass over the triples. Returns the mean margin loss."""
        return self._fit(shuffled_batches(self._triples, self._batch_size))

    def state(self) -> list[Tensor]:
        """The optimiser's tensors."""
        return [self._step.moments, self._step.steps]

    @replayed
    def _fit(self, batches: Tensor) -> Tensor:
        margin, negatives = self._config.margin, self._config.negatives
        losses = [self._step(batch, margin, negatives, sampler=self._sampler) for batch in batches]
        return torch.stack(losses).mean()
