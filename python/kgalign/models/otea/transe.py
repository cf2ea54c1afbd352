"""TransE on one graph."""

import math

import torch
from torch import Tensor

from kgalign import ops
from kgalign.models.otea.config import OteaConfig
from kgalign.models.steps import replayed, shuffled_batches


class TransE:
    """Trains `entities` and `relations` in place, so that head + relation lands near the tail."""

    def __init__(
        self, entities: Tensor, relations: Tensor, triples: Tensor, config: OteaConfig
    ) -> None:
        self._config = config
        self._triples = triples.to(entities.device)
        sampler = ops.NegativeSampler(
            triples, len(entities), len(relations), bernoulli=config.bernoulli
        )
        self._sampler = sampler.to(entities.device)
        self._step = ops.TransEAdam(entities, relations, lr=config.triple_rate)

    def train_epoch(self) -> Tensor:
        """One pass over the triples. Returns the mean margin loss."""
        size = min(self._config.triple_batch, math.ceil(len(self._triples) / self._config.fewest))
        return self._fit(shuffled_batches(self._triples, size))

    @replayed
    def _fit(self, batches: Tensor) -> Tensor:
        margin, negatives = self._config.margin, self._config.negatives
        losses = [
            self._step(
                batch, margin=margin, negatives=negatives, sampler=self._sampler, p=self._config.p
            )
            for batch in batches
        ]
        return torch.stack(losses).mean()
