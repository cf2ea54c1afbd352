"""IBMEA's objective and its optimisation."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kgalign import ops
from kgalign.graph import Task
from kgalign.models.base import Embeddings
from kgalign.models.ibmea.bernoulli import bernoulli_loss
from kgalign.models.ibmea.image_weight import choose_image_weight
from kgalign.models.ibmea.model import Gaussian, Ibmea
from kgalign.models.ibmea.sampling import sample_two_hops
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.optimisers import Adam
from kgalign.models.steps import replayed, shuffled_batches
from kgalign.runtime import distributed

# With more links than this many batches hold, an epoch takes more steps, so that each link is still
# drawn several times in a run.
_BATCHES_A_STEP = 16


class Trainer:
    """Minimises the sum over modalities of (decoder loss + beta KL), plus the hybrid term.

    Under torchrun, each process takes a batch of its own, and a step follows their mean gradient.
    """

    def __init__(
        self, task: Task, config: IbmeaConfig, signals: tuple[str, ...], device: torch.device
    ) -> None:
        self.config = config
        self.model = Ibmea(task, config, signals, device)
        self.needs_validation = config.image_weight == "validation" and "images" in signals[1:]
        self._sizes = list(task.sizes)
        self._offsets = torch.tensor([0, task.left.num_entities], device=device)
        # A step on some rows of a table needs that table first.
        weights = sorted(self.model.named_parameters(), key=lambda named: "table" not in named[0])
        self._optimiser = Adam(
            dict(weights).values(), config.learning_rate, weight_decay=config.weight_decay
        )

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """One step on a random batch of the links, or a few if there are very many."""
        config, processes = self.config, distributed.world_size()
        self._optimiser.lr.fill_(self._learning_rate(epoch))
        steps = math.ceil(len(links) / (_BATCHES_A_STEP * config.batch_size * processes))
        batches = shuffled_batches(links, config.batch_size, steps * processes)
        alone_and_whole = processes == 1 and not config.is_sampled(sum(self._sizes))
        step = self._replayed_step if alone_and_whole else self._step
        losses = torch.stack([step(batch) for batch in batches[distributed.rank() :: processes]])
        names = ("loss", "decoder_loss", "bottleneck_loss", "hybrid_loss")
        return dict(zip(names, losses.mean(0), strict=True))

    def _step(self, batch: Tensor) -> Tensor:
        rows = (batch + self._offsets).T.flatten()
        weights, table_rows, given = list(self._optimiser.parameters), None, {}
        graph = getattr(self.model.encoders, "structure", None)
        if graph is not None and self.config.is_sampled(len(graph.table)):
            table_rows, edges, places = sample_two_hops(graph.adjacency, rows, self.config.fanout)
            weights[0] = graph.table.detach().index_select(0, table_rows).requires_grad_()
            given["structure"] = graph(places, (weights[0], edges))
        losses = self._losses(self.model(rows, **given)) / distributed.world_size()
        gradients, losses = list(torch.autograd.grad(losses[0], weights)), losses.detach()
        if distributed.world_size() > 1:
            if table_rows is not None:
                table_rows, gradients[0] = _on_all_rows(table_rows, gradients[0], sum(self._sizes))
            gradients = [gradient.contiguous() for gradient in gradients]
            distributed.sum_across([losses, *gradients])
        self._optimiser.step(gradients, self.config.max_gradient_norm, table_rows)
        return losses

    _replayed_step = replayed(_step)

    def _losses(self, modalities: dict[str, Gaussian]) -> Tensor:
        """The objective and its three terms, from a batch's left entities and then its right."""
        config = self.config
        samples, decoder, bottleneck = [], [], []
        for name, (mean, log_variance) in modalities.items():
            sample, kl = ops.gaussian_sample_kl(mean, log_variance)
            samples.append(sample)
            decoder.append(self._decode(*sample.chunk(2)))
            bottleneck.append(getattr(config, f"beta_{name}") * kl.mean())
        left, right = self.model.fuse(samples).chunk(2)
        hybrid = config.hybrid_weight * ops.multi_similarity(
            left, right, precision=config.precision
        )
        terms = torch.stack([torch.stack(decoder).sum(), torch.stack(bottleneck).sum(), hybrid])
        return torch.cat([terms.sum(0, keepdim=True), terms])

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
        model, means = self.model, self.model.all_means()
        if self.needs_validation and len(validation_links):
            parts = functional.normalize(means[-1]), model.fuse_all(means[:-1])
            images, rest = (Embeddings(*part.split(self._sizes)) for part in parts)
            model.image_weight.fill_(choose_image_weight(images, rest, validation_links))
        model.apply_image_weight()
        return Embeddings(*model.fuse_all(means).split(self._sizes))

    def optimiser_state(self) -> list[Tensor]:
        return self._optimiser.state()


def _on_all_rows(rows: Tensor, gradient: Tensor, table_size: int) -> tuple[Tensor, Tensor]:
    """The rows that any process has a gradient for, and this one's gradient on all of them."""
    drawn = rows.new_zeros(table_size, dtype=torch.int32).index_fill_(0, rows, 1)
    distributed.sum_across([drawn])
    union = drawn.nonzero().squeeze(1)
    spread = gradient.new_zeros(len(union), gradient.shape[1])
    return union, spread.index_copy_(0, torch.searchsorted(union, rows), gradient)


def memory_needed(task: Task, config: IbmeaConfig, signals: tuple[str, ...]) -> int:
    """The table with its two moments and a saved copy, the images, a step, and a search.

    A search holds the embeddings about three times over, and a step's memory is kept meanwhile.
    """
    count = sum(task.sizes)
    table = config.graph_size if "structure" in signals else 0
    fused = table + config.feature_size * len(set(signals) - {"structure"})
    images = task.left.images.vectors.shape[1] if task.left.images and "images" in signals else 0
    step = 0 if config.is_sampled(count) else (9 if config.graph_variance == "separate" else 7)
    return 4 * count * ((4 + step) * table + 2 * images + 3 * fused)
