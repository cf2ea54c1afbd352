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
    "usable_signals",
]


@dataclass(frozen=True)
class Model:
    """A model's settings class, the signals that it can use, and the module with its `Trainer`."""

    config: type[TrainingConfig]
    signals: tuple[str, ...]
    module: str


MODELS = {
    "ibmea": Model(
        IbmeaConfig,
        ("structure", "relations", "attributes", "images"),
        "kgalign.models.ibmea.trainer",
    ),
    "otea": Model(OteaConfig, ("structure",), "kgalign.models.otea.trainer"),
}


def usable_signals(name: str, task: Task, without: Collection[str] = ()) -> tuple[str, ...]:
    """The signals that this model can use, that both graphs have, and that aren't left out."""
    return task.usable_signals(MODELS[name].signals, without)


def adds_evidence(name: str, task: Task, without: Collection[str] = ()) -> bool:
    """Whether this model sees more than which attributes each entity has.

    In a table, that is which cells are filled in. A model with only that makes all full rows alike.
    """
    return bool(set(usable_signals(name, task, without)) - {"attributes"})


def memory_needed(
    name: str,
    task: Task,
    config: TrainingConfig,
    *,
    without: Collection[str] = (),
) -> int:
    """About the most bytes that `train` takes beyond the task, on any device."""
    signals = usable_signals(name, task, without)
    return import_module(MODELS[name].module).memory_needed(task, config, signals)


def train(
    name: str,
    task: Task,
    seed_links: Indices,
    config: TrainingConfig | None = None,
    *,
    without: Collection[str] = (),
    device: torch.device | str = "cpu",
    seed: int = 0,
) -> Trained:
    """Train the model `name` on `seed_links` (int64 [n, 2], as left and right entities).

    Of the task's own links, only the validation links and the rejected links are read.
    """
    import torch

    from kgalign.graph.knowledge_graph import check_indices
    from kgalign.models.loop import fit

    check_choice("model", name, MODELS)
    model = MODELS[name]
    check_indices("seed_links", seed_links, task.sizes)
    if not len(seed_links):
        raise InputError(
            f"{name} learns from seed links, and there are none. "
            "Give some, or use the evidence matcher, which can start without them."
        )
    signals = usable_signals(name, task, without)
    if not signals:
        raise InputError(
            f"{name} has nothing to learn from. It needs one of these in both graphs, and not "
            f"left out: {', '.join(model.signals)}."
        )
    trainer = import_module(model.module).Trainer
    config = config or model.config()
    return fit(name, trainer, task, seed_links, config, signals, torch.device(device), seed)
