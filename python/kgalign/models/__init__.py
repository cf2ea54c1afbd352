"""Models that learn entity embeddings from two graphs and some seed links.

Importing this package loads the settings only; a model's code loads when it trains.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgalign.models.base import Embeddings, Trained
from kgalign.models.ibmea.config import IbmeaConfig
from kgalign.models.otea.config import OteaConfig

if TYPE_CHECKING:
    import numpy as np
    import torch

    from kgalign.graph import Task

__all__ = ["MODELS", "Embeddings", "IbmeaConfig", "Model", "OteaConfig", "Trained", "train"]


@dataclass(frozen=True)
class Model:
    """A model's settings class, the signals that it can use, and the module with its `Trainer`."""

    config: type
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


def train(
    name: str,
    task: Task,
    seed_links: np.ndarray,
    config: Any = None,
    *,
    without: Collection[str] = (),
    device: torch.device | str = "cpu",
    seed: int = 0,
) -> Trained:
    """Train the model `name` on `seed_links` ([n, 2], left and right indices).

    The task's own seed links and test links are never read.
    """
    from kgalign.models.loop import fit

    model = MODELS[name]
    trainer = import_module(model.module).Trainer
    return fit(trainer, task, seed_links, config or model.config(), without, device, seed)
