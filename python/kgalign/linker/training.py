"""Trains the model that a plan names."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from kgalign import models
from kgalign.graph import Indices, Task
from kgalign.linker.base import Plan
from kgalign.runtime import checkpoints, stages


def train(
    task: Task, links: Indices, plan: Plan, weights: dict[str, Tensor] | None = None
) -> models.Trained:
    """Train on these links, afresh or on from `weights`, unless a checkpoint holds the outcome."""

    def outcome() -> dict[str, Any]:
        trained = models.train(
            plan.model,
            task,
            links,
            plan.model_settings,
            without=plan.without,
            device=plan.device,
            seed=plan.seed,
            weights=weights,
        )
        return vars(trained) | {"embeddings": trained.embeddings.to_arrays()}

    with stages.timed("train"):
        state = checkpoints.once("model-further" if weights else "model", outcome, now=True)
    embeddings = models.Embeddings.from_arrays(state["embeddings"], plan.device)
    if task.pooled:  # its second copy only gave the links something to point to
        embeddings = models.Embeddings(embeddings.left, embeddings.left)
    return replace(models.Trained(**state), embeddings=embeddings)
