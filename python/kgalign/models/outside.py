"""Trains a model from outside the package, and checks what it returns."""

from dataclasses import replace
from typing import Protocol

import torch

from kgalign.errors import InputError
from kgalign.graph import Indices, Task
from kgalign.models.base import Embeddings, Trained
from kgalign.outside import Outside


class OwnModel(Protocol):
    """What `align` takes as a model. It may also have a `name`, `signals` and `settings`."""

    def train(
        self,
        task: Task,
        links: Indices,
        *,
        signals: tuple[str, ...],
        device: torch.device,
        seed: int,
    ) -> Embeddings | Trained:
        """Embed every entity, learning from these links alone and reading only these signals."""


def train(
    model: Outside,
    task: Task,
    links: Indices,
    signals: tuple[str, ...],
    device: torch.device,
    seed: int,
) -> Trained:
    """The model may return `Embeddings` alone, and those may be numpy arrays."""
    found = model.call("model", task, links.copy(), signals=signals, device=device, seed=seed)
    trained = Trained(found, {}, [], signals) if isinstance(found, Embeddings) else found
    if not isinstance(trained, Trained):
        kind = type(found).__name__
        raise InputError(f"{model.name}.train must return Embeddings or Trained, not {kind}.")

    def checked(space: Embeddings) -> Embeddings:
        left, right = (
            torch.as_tensor(side).detach().to(device, torch.float32).contiguous()
            for side in (space.left, space.right)
        )
        width = left.shape[-1] if left.ndim == 2 else 0
        if not width or (left.shape, right.shape) != tuple((size, width) for size in task.sizes):
            raise InputError(
                f"{model.name}.train must give a vector of one width to each of {task.sizes[0]} "
                f"left and {task.sizes[1]} right entities, not {[*left.shape]} and "
                f"{[*right.shape]}."
            )
        if not (left.isfinite().all() and right.isfinite().all()):
            raise InputError(f"{model.name}.train gave vectors that are not finite.")
        return Embeddings(left, right, space.reverse and checked(space.reverse))

    return replace(trained, embeddings=checked(trained.embeddings))
