"""IBMEA's objective and its optimisation."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kgalign import ops
from kgalign.graph import Task
from kgalign.models.base import Embeddings
from kgalign.models.descent import Descent
from kgalign.models.ibmea.bernoulli import bernoulli_loss
from kgalign.models.ibmea.image_weight import choose_image_weight
from kgalign.models.ibmea.model import Ibmea
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.ibmea.sums import AnchorEncoder
from kgalign.models.steps import replayed, shuffled_batches
from kgalign.runtime import distributed

# With more links than this many batches hold, an entity table takes more steps an epoch, so that
# each link is still drawn several times in a run.
_BATCHES_A_STEP = 16
# A step hides its batch's anchors, and the other links must be left to describe those entities.
_LINKS_A_HIDDEN_ONE = 3
_BYTES_AN_EDGE = 36  # two indices and a weight, in each of three orders
_TOKENS_A_VALUE, _TOKENS_A_NAME = 3, 30  # on the benchmarks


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
        self._anchored = [each for each in self.model.modules() if isinstance(each, AnchorEncoder)]
        # A pool's two graphs are one, and its links' anchors must meet in it.
        shift = 0 if task.pooled and self._anchored else task.left.num_entities
        self._offsets = torch.tensor([0, shift], device=device)
        weights = sorted(self.model.named_parameters(), key=lambda named: "table" not in named[0])
        self._descent = Descent(
            dict(weights).values(), config.momentum, config.weight_decay, config.max_gradient_norm
        )
        replayable = distributed.world_size() == 1 and not config.is_sampled(sum(self._sizes))
        self._take_step = Trainer._replayed_step if replayable else Trainer._step

    def _step(self, links: Tensor) -> Tensor:
        """One step of the paper's algorithm. Returns the objective and its three terms."""
        config = self.config
        samples, decoder, bottleneck = [], [], []
        for name, gaussian in self.model((links + self._offsets).T.flatten()).items():
            sample, kl = ops.gaussian_sample_kl(*gaussian)
            samples.append(sample)
            decoder.append(self._decode(*sample.chunk(2)))
            bottleneck.append(getattr(config, f"beta_{name}") * kl.mean())
        left, right = self.model.fuse(samples).chunk(2)
        hybrid = config.hybrid_weight * ops.multi_similarity(
            left, right, base=config.hybrid_base, precision=config.precision
        )
        terms = torch.stack([torch.stack(decoder).sum(), torch.stack(bottleneck).sum(), hybrid])
        return self._descent.minimise(torch.cat([terms.sum(0, keepdim=True), terms]))

    _replayed_step = replayed(_step)

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """One step on a random batch of the links, or a few if there are very many."""
        self._descent.lr.fill_(self._learning_rate(epoch))
        losses = torch.stack([self._take_step(self, batch) for batch in self._batches(links)])
        names = ("loss", "decoder_loss", "bottleneck_loss", "hybrid_loss")
        return dict(zip(names, losses.mean(0), strict=True))

    def anchor(self, links: Tensor, weights: Tensor) -> None:
        """Describe the entities by these links from now on."""
        for encoder in self._anchored:
            encoder.place(links + self._offsets, weights)

    def _batches(self, links: Tensor) -> Tensor:
        """This process's batches of an epoch."""
        size, processes = self.config.batch_size, distributed.world_size()
        if self._anchored:
            drawn = shuffled_batches(links, _LINKS_A_HIDDEN_ONE * size, processes)
            batches = drawn[:, ::_LINKS_A_HIDDEN_ONE]
        else:
            steps = math.ceil(len(links) / (_BATCHES_A_STEP * size * processes))
            batches = shuffled_batches(links, size, steps * processes)
        return batches[distributed.rank() :: processes]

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
        return self._descent.state()


def memory_needed(task: Task, config: IbmeaConfig, signals: tuple[str, ...]) -> int:
    """The anchors or the table, the edges, the images, a step, and a search.

    A table has two moments and a saved copy, and anchors only the copy.
    A search holds the embeddings about three times over, and a step's memory is kept meanwhile.
    """
    count = sum(task.sizes)
    table = config.graph_size if "structure" in signals else 0
    copies = 2 if config.graph_encoder == "anchors" else 4
    fused = table + config.feature_size * len(set(signals) - {"structure"})
    images = task.left.images.vectors.shape[1] if task.left.images and "images" in signals else 0
    step = 0 if config.is_sampled(count) else (9 if config.graph_variance == "separate" else 7)
    graphs = task.left, task.right
    edges = 2 * sum(len(graph.triples) for graph in graphs) if table and copies == 2 else 0
    edges += _TOKENS_A_VALUE * sum(len(graph.literals) for graph in graphs) * ("values" in signals)
    edges += _TOKENS_A_NAME * count * ("names" in signals)
    dense = 4 * count * ((copies + step) * table + 2 * images + 3 * fused)
    return dense + _BYTES_AN_EDGE * edges
