"""The `sinkhorn` matcher: Sinkhorn's assignment on the embeddings' nearest neighbours."""

from collections.abc import Collection

import numpy as np
import torch

from kgalign.errors import InputError
from kgalign.evidence.model import model_source
from kgalign.graph import Task, distinct_links
from kgalign.linker.base import Learn, Matching
from kgalign.linker.calibration import hold_back
from kgalign.linker.rounds import Rounds
from kgalign.linker.settings import SinkhornConfig


def match(
    task: Task,
    learn: Learn,
    config: SinkhornConfig,
    *,
    without: Collection[str],
    device: torch.device,
    seed: int,
) -> Matching:
    """Train on most seed links, fit the temperature and "no partner" on the rest, and assign."""
    rng = np.random.default_rng(seed)
    anchors, held = hold_back(task, config.held_back, rng)
    embeddings = learn(distinct_links(anchors, without=task.validation_links))
    if embeddings is None:
        raise InputError("The sinkhorn matcher compares embeddings, so it needs a model.")
    sources = [model_source(embeddings, alone=True)]
    rounds = Rounds(task, without, anchors, rng, sinkhorn=True)
    rounds.run(sources, held)
    rounds.calibrate(held)
    if len(held):
        rounds.anchor(task.known_links)
        rounds.run(sources, held[:0])
    return rounds.matching(config.candidates)


def memory_needed(task: Task, config: SinkhornConfig, *, without: Collection[str]) -> int:
    """About the most bytes that `match` holds, beside the task and the embeddings."""
    return 1500 * sum(task.sizes)
