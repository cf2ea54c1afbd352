"""IBMEA's objective and its optimisation."""

import math

import torch
from torch import Tensor

from kgalign import ops
from kgalign.graph import Task
from kgalign.models.base import Embeddings
from kgalign.models.ibmea.config import IbmeaConfig
from kgalign.models.ibmea.losses import bernoulli_loss, fit_fusion
from kgalign.models.ibmea.model import Ibmea
from kgalign.models.optimisers import Adam
from kgalign.models.steps import replayed, shuffled_batches


class Trainer:
    """Minimises the sum over modalities of (decoder loss + beta KL), plus the hybrid term."""

    def __init__(
        self, task: Task, config: IbmeaConfig, signals: tuple[str, ...], device: torch.device
    ) -> None:
        self.config = config
        self.model = Ibmea(task, config, signals, device)
        self.needs_validation = config.fusion == "validation" and len(signals) > 1
        self.model.fusion_logits.requires_grad_(not self.needs_validation)
        self._right_rows = range(
            task.left.num_entities, task.left.num_entities + task.right.num_entities
        )
        self._offsets = torch.tensor([0, self._right_rows.start], device=device)
        learned = [weight for weight in self.model.parameters() if weight.requires_grad]
        self._optimiser = Adam(learned, config.learning_rate, weight_decay=config.weight_decay)

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """One step, on a random batch of the links."""
        self._optimiser.lr.fill_(self._learning_rate(epoch))
        (batch,) = shuffled_batches(links, self.config.batch_size, count=1)
        names = ("loss", "decoder_loss", "bottleneck_loss", "hybrid_loss")
        return dict(zip(names, self._step(batch), strict=True))

    @replayed
    def _step(self, batch: Tensor) -> Tensor:
        config = self.config
        samples, decoder, bottleneck = [], [], []
        for name, (mean, log_variance) in self.model((batch + self._offsets).T.flatten()).items():
            sample, kl = ops.gaussian_sample_kl(mean, log_variance)
            samples.append(sample)
            decoder.append(
                self._decode(*sample.chunk(2))
                * (config.graph_nce if name == "structure" else config.feature_nce)
            )
            bottleneck.append(getattr(config, f"beta_{name}") * kl.mean())
        fused = self.model.fuse(samples)
        hybrid = ops.multi_similarity(
            *fused.chunk(2),
            precision=config.precision,
            alpha=config.ms_alpha,
            beta=config.ms_beta,
            base=config.ms_base,
        )
        terms = torch.stack([sum(decoder), sum(bottleneck), config.hybrid_weight * hybrid])
        loss = terms.sum()
        gradients = torch.autograd.grad(loss, self._optimiser.parameters)
        self._optimiser.step(gradients, config.max_gradient_norm)
        return torch.cat([loss[None], terms]).detach()

    def _decode(self, left: Tensor, right: Tensor) -> Tensor:
        if self.config.decoder == "bernoulli":
            return bernoulli_loss(left, right, self.config.temperature)
        return ops.info_nce(left, right, self.config.temperature, precision=self.config.precision)

    def _learning_rate(self, epoch: int) -> float:
        """A linear rise, then the first part of a cosine's fall."""
        warm_up = self.config.warm_up * self.config.epochs
        fall = max(epoch - warm_up, 0) / (self.config.cosine_length * self.config.epochs - warm_up)
        rise = min((epoch + 1) / (warm_up + 1), 1)
        return self.config.learning_rate * rise * (1 + math.cos(math.pi * fall)) / 2

    @torch.no_grad()
    def embed(self, validation_links: Tensor) -> Embeddings:
        """The fused means, after fitting the modalities' weights on the validation links."""
        rows = torch.arange(self._right_rows.stop, device=self._offsets.device)
        means = [mean for mean, _ in self.model.eval()(rows).values()]
        self.model.train()
        if self.needs_validation and len(validation_links):
            logits = fit_fusion(means, validation_links + self._offsets, self._right_rows)
            self.model.fusion_logits.copy_(logits)
        return Embeddings(*self.model.fuse(means).tensor_split([self._right_rows.start]))
