"""IBMEA's objective and its optimisation."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kgalign import ops
from kgalign.graph import Task
from kgalign.models.base import Embeddings
from kgalign.models.ibmea.bernoulli import bernoulli_loss
from kgalign.models.ibmea.config import IbmeaConfig
from kgalign.models.ibmea.image_weight import choose_image_weight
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
        self.needs_validation = config.image_weight == "validation" and "images" in signals[1:]
        self._image_weight: float | None = None
        self._sizes = [task.left.num_entities, task.right.num_entities]
        self._offsets = torch.tensor([0, task.left.num_entities], device=device)
        self._optimiser = Adam(
            self.model.parameters(), config.learning_rate, weight_decay=config.weight_decay
        )

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """One step, on a random batch of the links."""
        self._optimiser.lr.fill_(self._learning_rate(epoch))
        (batch,) = shuffled_batches(links, self.config.batch_size, count=1)
        names = ("loss", "decoder_loss", "bottleneck_loss", "hybrid_loss")
        return dict(zip(names, self._step(batch), strict=True))

    @replayed
    def _step(self, batch: Tensor) -> Tensor:
        config, rows = self.config, (batch + self._offsets).T.flatten()
        samples, decoder, bottleneck = [], [], []
        for name, (mean, log_variance) in self.model(rows).items():
            sample, kl = ops.gaussian_sample_kl(mean, log_variance)
            samples.append(sample)
            decoder.append(self._decode(*sample.chunk(2)))
            bottleneck.append(getattr(config, f"beta_{name}") * kl.mean())
        left, right = self.model.fuse(samples).chunk(2)
        hybrid = ops.multi_similarity(left, right, precision=config.precision)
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
        """A linear rise, then a cosine's fall."""
        config = self.config
        warm_up = config.warm_up * config.epochs
        rise = min((epoch + 1) / (warm_up + 1), 1)
        fall = math.sin(math.pi / 2 * max(epoch - warm_up, 0) / (config.epochs - warm_up)) ** 2
        return config.learning_rate * rise * (1 - (1 - config.final_rate_share) * fall)

    @torch.no_grad()
    def embed(self, validation_links: Tensor) -> Embeddings:
        """The fused means. Validation links, while there are any, refit the images' weight."""
        rows = torch.arange(sum(self._sizes), device=self._offsets.device)
        means = [mean for mean, _ in self.model.eval()(rows).values()]
        self.model.train()
        if self.needs_validation and len(validation_links):
            images, rest = functional.normalize(means[-1]), self.model.fuse(means[:-1])
            self._image_weight = choose_image_weight(
                self._sides(images), self._sides(rest), validation_links
            )
        if self._image_weight is not None:
            self.model.set_image_weight(self._image_weight)
        return self._sides(self.model.fuse(means))

    def _sides(self, vectors: Tensor) -> Embeddings:
        return Embeddings(*vectors.split(self._sizes))
