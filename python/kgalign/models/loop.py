"""The training loop that the models share: epochs, checks between them, and checkpoints."""

import math
import threading
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from kgalign import ops
from kgalign.errors import InputError
from kgalign.graph import Indices, Task, distinct_links
from kgalign.models.base import Embeddings, Trained
from kgalign.models.self_training import Found, PseudoLinks
from kgalign.models.settings import TrainingConfig
from kgalign.runtime import checkpoints, distributed, progress

_MOST_VALIDATION_LINKS = 500
# Without early stopping, held-out seeds rejoin the others after this share of the epochs.
_LOAN_ENDS = 0.5
_ONE_AT_A_TIME = threading.RLock()  # all threads draw from one generator of torch's


class Trainer(Protocol):
    """What the loop needs of a model."""

    model: nn.Module
    needs_validation: bool

    def __init__(
        self, task: Task, config: Any, signals: tuple[str, ...], device: torch.device
    ) -> None: ...

    def train_epoch(self, epoch: int, links: Tensor) -> dict[str, Tensor]:
        """Train on one-to-one `links`. Return scalars to log, "loss" among them."""

    def embed(self, validation_links: Tensor) -> Embeddings:
        """Embed every entity, with no noise."""

    def optimiser_state(self) -> list[Tensor]:
        """Every tensor that training changes, apart from the model's own."""


@runtime_checkable
class Anchored(Protocol):
    """A `Trainer` whose model reads the links themselves, and keeps them among its tensors."""

    def anchor(self, links: Tensor, weights: Tensor) -> None:
        """Take the seeds, with weight 1, and the possible pseudo-links with their probability."""


@dataclass
class _Progress:
    """What a checkpoint holds beside the trainer's tensors. Links stay on the CPU."""

    seeds: Tensor
    validation: Tensor
    found: Tensor
    probability: Tensor
    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] | None = None
    best_score: float = -1.0
    checks_since_best: int = 0


def fit(
    name: str,
    trainer_class: type[Trainer],
    task: Task,
    seed_links: Indices,
    config: TrainingConfig,
    signals: tuple[str, ...],
    device: torch.device,
    seed: int,
    weights: dict[str, Tensor] | None = None,
) -> Trained:
    """Train a model, or go on from its checkpoint. Between checks, nothing waits for the device."""
    with (
        _ONE_AT_A_TIME,
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.enable_grad(),
        ops.reuse_memory(),
        progress.bar(f"Training {name}", config.epochs) as bar,
    ):
        _reseed(seed, 0, device)
        trainer = trainer_class(task, config, signals, device)
        stage = "training-further" if weights else "training"
        if weights:
            trainer.model.load_state_dict(weights)
        training = _Training(trainer, task, seed_links, config, device, seed)
        training.restore(checkpoints.saved(stage))
        history = training.progress.history
        bar.skip(len(history))
        for epoch in range(len(history), config.epochs):
            # Each epoch has a seed of its own, so a checkpoint needs no random state.
            _reseed(seed, epoch + 1, device)
            training.train_epoch(epoch)
            bar.advance()
            if epoch + 1 == config.epochs:
                break
            if (epoch + 1) % config.check_every == 0:
                if training.check():
                    break
                bar.note(f"loss {history[-1]['loss']:.3g}, {len(training.links):,} links")
            checkpoints.offer(stage, training.state)
        return Trained(training.finish(), _weights(trainer), history, signals)


class _Training:
    def __init__(
        self,
        trainer: Trainer,
        task: Task,
        seed_links: Indices,
        config: TrainingConfig,
        device: torch.device,
        seed: int,
    ) -> None:
        self._trainer, self._config, self._device = trainer, config, device
        split = _split_links(task, seed_links, config, trainer.needs_validation, seed)
        seeds, validation = map(torch.tensor, split)
        self.progress = _Progress(seeds, validation, seeds[:0], torch.empty(0))
        self._seed = seed
        self._renew_links()
        self._on_loan = not config.patience and not len(task.validation_links)
        self._finder = PseudoLinks(task, np.vstack([seed_links, task.validation_links]))
        self._unread: list[dict[str, Tensor]] = []

    def train_epoch(self, epoch: int) -> None:
        self._unread.append(self._trainer.train_epoch(epoch, self.links))

    def check(self) -> bool:
        """Validate, and renew the pseudo-links. Returns whether to stop early."""
        self._read_losses()
        config, now = self._config, self.progress
        done = len(now.history) / config.epochs
        search = config.self_training and done >= config.self_training_start
        if not (search or len(now.validation)):
            return False
        embeddings = self._embed_and_validate()
        if 0 < config.patience <= now.checks_since_best:
            return True
        if search:
            found = self._finder.renew(config.pseudo_links, embeddings, self._found)
            now.found, now.probability = found
            now.history[-1]["pseudo_links"] = len(found.likely)
        if self._on_loan and done >= _LOAN_ENDS:
            now.seeds, now.validation = torch.cat([now.seeds, now.validation]), now.seeds[:0]
        self._renew_links()
        return False

    def finish(self) -> Embeddings:
        """Leave the model as it was at its best check, if stopping early, and else as it is."""
        self._read_losses()
        self._require_finite_weights()
        embeddings = self._embed_and_validate()
        if self.progress.best_weights is None or not self.progress.checks_since_best:
            return embeddings
        del embeddings
        self._trainer.model.load_state_dict(self.progress.best_weights)
        return _as_in_first_process(self._trainer.embed(self.links[:0]))

    def state(self) -> dict[str, Any]:
        """Raises if training has diverged, so that the last good checkpoint stays."""
        self._read_losses()
        self._require_finite_weights()
        return {"progress": vars(self.progress), "tensors": self._tensors()}

    @torch.no_grad()
    def restore(self, state: dict[str, Any] | None) -> None:
        if state is not None:
            self.progress = _Progress(**state["progress"])
            self._renew_links()
            for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
                tensor.copy_(saved)

    @property
    def _found(self) -> Found:
        return Found(self.progress.found, self.progress.probability)

    def _renew_links(self) -> None:
        now, device = self.progress, self._device
        self.links = torch.cat([now.seeds, self._found.likely]).to(device)
        if isinstance(self._trainer, Anchored):
            # A step may have drawn more numbers in one process than in another.
            _reseed(self._seed, self._config.epochs + 1 + len(now.history), device)
            weights = torch.cat([torch.ones(len(now.seeds)), now.probability])
            self._trainer.anchor(torch.cat([now.seeds, now.found]).to(device), weights.to(device))

    def _tensors(self) -> list[Tensor]:
        return [*self._trainer.model.state_dict().values(), *self._trainer.optimiser_state()]

    def _embed_and_validate(self) -> Embeddings:
        now, links = self.progress, self.progress.validation.to(self._device)
        embeddings = _as_in_first_process(self._trainer.embed(links))
        if len(links):
            # Left to right, by cosine, among all of the right graph's entities.
            queries = embeddings.left[links[:, 0]]
            ranks = ops.rank_of(queries, embeddings.right, links[:, 1], metric="cosine").float()
            score = now.history[-1]["validation_mrr"] = ranks.reciprocal().mean().item()
            now.history[-1]["validation_hits@1"] = (ranks == 1).float().mean().item()
            now.checks_since_best += 1
            if self._config.patience and score > now.best_score:
                now.best_weights, now.best_score = _weights(self._trainer), score
                now.checks_since_best = 0
        return embeddings

    def _read_losses(self) -> None:
        history = self.progress.history
        for log in self._unread:
            row = dict(zip(log, torch.stack([*log.values()]).tolist(), strict=True))
            if not math.isfinite(row["loss"]):
                terms = (f"{key} is {x}" for key, x in row.items() if not math.isfinite(x))
                raise _divergence(len(history) + 1, ", ".join(terms))
            history.append({"epoch": len(history) + 1, **row})
        self._unread.clear()

    def _require_finite_weights(self) -> None:
        for name, weight in self._trainer.model.state_dict().items():
            if not weight.sum().isfinite():
                raise _divergence(len(self.progress.history), f"{name} is not finite")


def _divergence(epoch: int, cause: str) -> InputError:
    return InputError(
        f"Training diverged in epoch {epoch}: {cause}. "
        "Lower the learning rate, or the weight of the term that is named."
    )


def _split_links(
    task: Task, seed_links: Indices, config: TrainingConfig, needs_validation: bool, seed: int
) -> tuple[Indices, Indices]:
    """One-to-one links to train on, and links to validate on."""
    # An entity's second link would be a false negative of its first.
    links = np.random.default_rng(seed).permutation(distinct_links(seed_links))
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


def _reseed(seed: int, stage: int, device: torch.device) -> None:
    mixed = int(np.random.SeedSequence([seed, stage]).generate_state(1)[0])
    torch.default_generator.manual_seed(mixed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(mixed)


def _as_in_first_process(embeddings: Embeddings) -> Embeddings:
    """GPUs round differently from run to run, and all processes must agree on what they search."""
    for space in filter(None, (embeddings, embeddings.reverse)):
        distributed.broadcast(space.left)
        distributed.broadcast(space.right)
    return embeddings


def _weights(trainer: Trainer) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in trainer.model.state_dict().items()}
