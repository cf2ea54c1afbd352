"""Models that learn entity embeddings from two graphs and some seed links.

Importing this package loads the settings only; a model's code loads when it trains.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from kgalign.errors import InputError, check_choice
from kgalign.models.base import Embeddings, Trained
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.otea.settings import OteaConfig
from kgalign.models.settings import TrainingConfig
from kgalign.outside import Outside

if TYPE_CHECKING:
    import torch

    from kgalign.graph import Indices, Task

__all__ = [
    "MODELS",
    "Embeddings",
    "IbmeaConfig",
    "Model",
    "OteaConfig",
    "Trained",
    "adds_evidence",
    "memory_needed",
    "train",
]


@dataclass(frozen=True)
class Model:
    """A model's settings class, and the module with its `Trainer`."""

    config: type[TrainingConfig]
    module: str


MODELS = {
    "ibmea": Model(IbmeaConfig, "kgalign.models.ibmea.trainer"),
    "otea": Model(OteaConfig, "kgalign.models.otea.trainer"),
}


def adds_evidence(config: TrainingConfig | Outside, task: Task, without: Collection[str]) -> bool:
    """Whether a model with these settings can tell the evidence matcher anything.

    Ours can't if there are only attributes, values and names, which the matcher compares better.
    """
    known = () if isinstance(config, Outside) else ("attributes", "values", "names")
    return bool(task.usable_signals(config.signals, [*without, *known]))


def memory_needed(
    name: str,
    task: Task,
    config: TrainingConfig | Outside,
    *,
    without: Collection[str] = (),
) -> int:
    """About the most bytes that `train` takes beyond the task, on any device. 0 if unknown."""
    if isinstance(config, Outside):
        return 0
    signals = task.usable_signals(config.signals, without)
    return import_module(MODELS[name].module).memory_needed(task, config, signals)


def train(
    name: str,
    task: Task,
    seed_links: Indices,
    config: TrainingConfig | Outside | None = None,
    *,
    without: Collection[str] = (),
    device: torch.device | str = "cpu",
    seed: int = 0,
    weights: dict[str, torch.Tensor] | None = None,
) -> Trained:
    """Train the model `name` on `seed_links` (int64 [n, 2], as left and right entities).

    Of the task's own links, only the validation links and the rejected links are read.
    With an earlier training's `weights`, it goes on from those.
    """
    import torch

    from kgalign.graph.knowledge_graph import check_indices
    from kgalign.models import loop, outside

    if not isinstance(config, Outside):
        check_choice("model", name, MODELS)
        config = config or MODELS[name].config()
    check_indices("seed_links", seed_links, task.sizes)
    if not len(seed_links) and not isinstance(config, Outside):
        raise InputError(
            f"{name} learns from seed links, and there are none. "
            "Give some, or use the evidence matcher, which can start without them."
        )
    signals = task.usable_signals(config.signals, without)
    if not signals:
        raise InputError(
            f"{name} has nothing to learn from. It needs one of these in both graphs, and not "
            f"left out: {', '.join(config.signals)}."
        )
    if isinstance(config, Outside):
        return outside.train(config, task, seed_links, signals, torch.device(device), seed)
    trainer = import_module(MODELS[name].module).Trainer
    device = torch.device(device)
    return loop.fit(name, trainer, task, seed_links, config, signals, device, seed, weights)
