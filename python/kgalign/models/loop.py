"""The training loop that the models share: epochs, self-training, validation and early stopping."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from kgalign import ops, progress
from kgalign.errors import InputError
from kgalign.graph import Indices, Task
from kgalign.models.base import Embeddings, Trained
from kgalign.models.config import TrainingConfig
from kgalign.models.self_training import PseudoLinks

_MOST_VALIDATION_LINKS = 500
# Without early stopping, held-out seeds rejoin the others after this share of the epochs.
_LOAN_ENDS = 0.5


class Trainer(Protocol):
    """What the loop needs of a model."""

    model: nn.Module
    needs_validation: bool

    def __init__(
        self, task: Task, config: Any, signals: tuple[str, ...], device: torch.device
    ) -> None: ...

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """Train on one-to-one `links` without waiting for the device. Return scalars to log."""

    def embed(self, validation_links: Tensor) -> Embeddings:
        """Embed every entity, with no noise."""


class EarlyStopping:
    """Keeps the model that scored best, and says when to give up on a better one."""

    def __init__(self, patience: int) -> None:
        self.best: tuple[Embeddings, dict[str, Tensor]] | None = None
        self._patience = patience
        self._best_score = -math.inf
        self._checks_since = 0

    def is_due(self, score: float, embeddings: Embeddings, trainer: Trainer) -> bool:
        self._checks_since += 1
        if score > self._best_score:
            self.best = embeddings, _weights(trainer)
            self._best_score, self._checks_since = score, 0
        return self._checks_since >= self._patience


def fit(
    name: str,
    trainer_class: type[Trainer],
    task: Task,
    seed_links: Indices,
    config: TrainingConfig,
    signals: tuple[str, ...],
    device: torch.device,
    seed: int,
) -> Trained:
    """Train a model. Between two checks, nothing waits for the device."""
    with (
        _seeded(seed, device),
        torch.enable_grad(),
        ops.reuse_memory(),
        progress.bar(f"Training {name}", config.epochs) as bar,
    ):
        trainer = trainer_class(task, config, signals, device)
        split = _split_links(task, seed_links, config, trainer.needs_validation, seed)
        seeds, validation = (torch.tensor(links, device=device) for links in split)
        on_loan = not config.patience and not len(task.validation_links)
        finder = PseudoLinks(task, np.vstack([seed_links, task.validation_links]), device)
        guesses = seeds[:0]
        stopping = EarlyStopping(config.patience)
        history: list[dict[str, float]] = []

        for start in range(0, config.epochs, config.check_every):
            epochs = range(start, min(start + config.check_every, config.epochs))
            history += _train_epochs(trainer, epochs, torch.cat([seeds, guesses]), bar)
            done, log = epochs.stop / config.epochs, history[-1]
            search = config.self_training and config.self_training_start <= done < 1
            if search or len(validation) or done == 1:
                embeddings = trainer.embed(validation)
            if len(validation):
                log |= _score(embeddings, validation)
            if config.patience and stopping.is_due(log["validation_mrr"], embeddings, trainer):
                break
            if on_loan and done >= _LOAN_ENDS:
                seeds, validation = torch.cat([seeds, validation]), validation[:0]
            if search:
                guesses = finder.renew(embeddings)
                log["pseudo_links"] = len(guesses)

    embeddings, weights = stopping.best or (embeddings, _weights(trainer))
    return Trained(embeddings, weights, history, signals)


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the length of the block, and leave the caller's random state as it was."""
    gpus = range(torch.cuda.device_count() if device.type == "cuda" else 0)
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


def _split_links(
    task: Task, seed_links: Indices, config: TrainingConfig, needs_validation: bool, seed: int
) -> tuple[Indices, Indices]:
    """One-to-one links to train on, and links to validate on."""
    # An entity's second link would be a false negative of its first.
    links = np.random.default_rng(seed).permutation(np.unique(seed_links, axis=0))
    for side in (0, 1):
        links = links[np.sort(np.unique(links[:, side], return_index=True)[1])]

    validation = task.validation_links[~np.isin(task.validation_links[:, 0], seed_links[:, 0])]
    if not len(validation) and (needs_validation or config.patience):
        count = min(int(config.validation_share * len(links)), _MOST_VALIDATION_LINKS)
        validation, links = links[:count], links[count:]
    if config.patience and not len(validation):
        raise InputError(
            f"Early stopping needs validation links, and validation_share = "
            f"{config.validation_share} of {len(links)} seed links gives none. "
            "Raise it, or set patience to 0."
        )
    return links, validation


def _train_epochs(
    trainer: Trainer, epochs: range, links: Tensor, bar: progress.Bar
) -> list[dict[str, float]]:
    logs = []
    for epoch in epochs:
        logs.append(trainer.train_epoch(epoch, links))
        bar.advance()
    rows = [
        {"epoch": epoch + 1, **dict(zip(log, torch.stack([*log.values()]).tolist(), strict=True))}
        for epoch, log in zip(epochs, logs, strict=True)
    ]
    for row in rows:
        if not math.isfinite(row["loss"]):
            raise InputError(
                f"The loss became {row['loss']} in epoch {row['epoch']}. Lower the learning rate."
            )
    bar.note(f"loss {rows[-1]['loss']:.3g}, {len(links):,} links")
    return rows


def _score(embeddings: Embeddings, links: Tensor) -> dict[str, float]:
    """Left to right, by cosine, among all of the right graph's entities."""
    queries = embeddings.left[links[:, 0]]
    ranks = ops.rank_of(queries, embeddings.right, links[:, 1], metric="cosine").float()
    return {
        "validation_hits@1": (ranks == 1).float().mean().item(),
        "validation_mrr": ranks.reciprocal().mean().item(),
    }


def _weights(trainer: Trainer) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in trainer.model.state_dict().items()}
