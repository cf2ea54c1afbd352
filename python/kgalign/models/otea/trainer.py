"""OTEA's Algorithm 1."""

import torch
from torch import Tensor
from torch.nn import functional

from kgalign.graph import Task
from kgalign.models.base import Embeddings
from kgalign.models.optimisers import RMSPROP, Adam
from kgalign.models.otea.model import Otea
from kgalign.models.otea.settings import OteaConfig
from kgalign.models.otea.transe import TransE
from kgalign.models.steps import replayed, shuffled_batches


class Trainer:
    """Alternates between the graphs' structure, the linked entities, and the two distributions."""

    needs_validation = False

    def __init__(
        self, task: Task, config: OteaConfig, signals: tuple[str, ...], device: torch.device
    ) -> None:
        self.config = config
        self.model = model = Otea(task, config).to(device)
        self._sizes = list(task.sizes)
        self._offsets = torch.tensor([0, task.left.num_entities], device=device)
        self._graphs = [
            TransE(entities, relations, torch.tensor(graph.triples), config)
            for graph, entities, relations in zip(
                (task.left, task.right),
                model.entities.split(self._sizes),
                model.relations.tensor_split([task.left.num_relations]),
                strict=True,
            )
        ]
        aligned = model.entities, model.mappings
        self._entity_level = Adam(aligned, config.link_rate)
        self._group_level = Adam(aligned, config.group_rate, RMSPROP)
        self._critics = Adam(model.critics.parameters(), config.group_rate, RMSPROP)

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """One pass of Algorithm 1."""
        log = {"structure_loss": _mean([graph.train_epoch() for graph in self._graphs])}
        log["entity_loss"] = _mean([self._fit_links(batch) for batch in self._link_batches(links)])
        if self.config.group_batches:
            log["group_loss"] = _mean([self._match_groups(batch) for batch in self._groups()])
        gaps = zip(("left", "right"), self.model.orthogonality_gaps(), strict=False)
        return {
            "loss": torch.stack([*log.values()]).sum(),
            **log,
            **{f"{source}_orthogonality_gap": gap for source, gap in gaps},
        }

    @replayed
    def _fit_links(self, batch: Tensor) -> Tensor:
        """Line 9: bring each mapped entity to its partner. Returns the loss per link."""
        rows, vectors = self._look_up(batch)
        mapped, targets = self.model.translate(vectors)
        distance = (mapped - targets).norm(dim=2).sum()
        loss = self.config.link_weight * distance + self.config.regulariser * self.model.l21_norm()
        return self._descend(self._entity_level, loss, rows, vectors) / len(batch)

    @replayed
    def _match_groups(self, batch: Tensor) -> Tensor:
        """Lines 13 and 14: the critics estimate the transport cost, and the rest lower it."""
        critics = self.model.critics
        rows, vectors = self._look_up(batch)
        mapped, targets = self.model.translate(vectors)
        estimate = critics(targets.detach()) - critics(mapped.detach())
        self._critics.step(torch.autograd.grad(-estimate, self._critics.parameters))
        critics.clip()
        return self._descend(self._group_level, critics(targets) - critics(mapped), rows, vectors)

    def _descend(self, optimiser: Adam, loss: Tensor, rows: Tensor, vectors: Tensor) -> Tensor:
        """Lower `loss` by moving the mappings and the batch's entities."""
        of_vectors, of_mappings = torch.autograd.grad(loss, [vectors, self.model.mappings])
        optimiser.step([of_vectors.flatten(0, 1), of_mappings], rows=rows)
        return loss.detach()

    def _look_up(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The table rows of [n, 2] pairs, and a [2, n, d] copy of them to differentiate by."""
        rows = (batch + self._offsets).T.flatten()
        vectors = self.model.entities.index_select(0, rows).unflatten(0, (2, -1))
        return rows, vectors.requires_grad_()

    def _link_batches(self, links: Tensor) -> Tensor:
        size = self.config.link_batch
        count = max(self.config.link_passes * len(links) // size, self.config.link_passes)
        return shuffled_batches(links, size, count)

    def _groups(self) -> Tensor:
        """[batches, n, 2] entities, drawn from each graph with no regard to links."""
        size = min(self.config.group_batch, *self._sizes)
        count = min(self.config.group_batches, max(self._sizes) // size)  # at most one pass
        sides = [torch.arange(total, device=self._offsets.device) for total in self._sizes]
        return torch.stack([shuffled_batches(side, size, count) for side in sides], dim=2)

    @torch.no_grad()
    def embed(self, validation_links: Tensor) -> Embeddings:
        """Each direction's queries, mapped into the space of its candidates."""
        left, right = functional.normalize(self.model.entities, dim=1).split(self._sizes)
        mappings = self.model.mappings
        reverse = Embeddings(left, right @ mappings[1].T) if self.config.dual else None
        return Embeddings(left @ mappings[0].T, right, reverse)

    def optimiser_state(self) -> list[Tensor]:
        parts: list[Adam | TransE] = [self._entity_level, self._group_level, self._critics]
        return [tensor for part in [*parts, *self._graphs] for tensor in part.state()]


def memory_needed(task: Task, config: OteaConfig, signals: tuple[str, ...]) -> int:
    """The entity table, two moments for each of its three optimisers, and as much for a search."""
    return 14 * 4 * config.dimension * sum(task.sizes)


def _mean(losses: list[Tensor]) -> Tensor:
    return torch.stack(losses).mean()
