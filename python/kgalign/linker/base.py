"""What every matcher takes and gives back. Entities are indices into their own graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kgalign.graph import Indices, Task

if TYPE_CHECKING:
    import pyarrow as pa
    import torch

    from kgalign.models import Embeddings
    from kgalign.runtime.checkpoints.state import Arrays

Floats: TypeAlias = NDArray[np.floating]
Learn: TypeAlias = Callable[[Indices], "Embeddings | None"]
"""Trains the chosen model on the given links, [n, 2]. Gives None when there is no model."""


@dataclass(frozen=True)
class Links:
    """New links: one-to-one, between unlinked entities, and none of them rejected."""

    pairs: Indices  # [n, 2]
    score: Floats  # [n]
    confidence: Floats | None = None  # [n], the probability that the link is right

    def take(self, rows: Indices) -> Links:
        """These rows, in this order."""
        confidence = None if self.confidence is None else self.confidence[rows]
        return Links(self.pairs[rows], self.score[rows], confidence)


@dataclass(frozen=True)
class Candidates:
    """The best few partners of each unlinked entity, in any order. Every link is among them."""

    pairs: Indices  # [c, 2]
    score: Floats  # [c]
    contributions: Mapping[str, Floats] = field(default_factory=dict)
    """What each kind of evidence adds to each score, under the name that users see."""


@dataclass(frozen=True)
class Estimate:
    """Precision and recall of the links at each confidence, judged on held-back seed links."""

    confidence: Floats  # [v], of the link proposed for each held-back entity that got one
    correct: NDArray[np.bool_]  # [v], whether that link was right
    held_back: int  # how many true links there were to find
    weight: Floats  # [v], how many links each stands for

    def at(self, min_confidence: float) -> tuple[float, float]:
        """Precision and recall of the links with at least this confidence."""
        kept = (self.confidence >= min_confidence) * self.weight
        right = float(kept[self.correct].sum())
        return right / float(kept.sum() or 1), right / max(self.held_back, 1)


class FrozenScores(ABC):
    """A matcher's scores before its last step. They never change once the run has ended."""

    kind: ClassVar[str]
    """The key of this class in `kgalign.linker.SCORES`, by which a saved run finds it."""

    @abstractmethod
    def ranks(
        self, pairs: Indices, left_pool: Indices, right_pool: Indices
    ) -> tuple[Floats, Floats]:
        """Rerun the last step inside the pools, and rank each pair's partners from 1.

        The pools are sorted and distinct, and hold every entity of `pairs`, in which an entity
        may repeat. Returns the left-to-right and the right-to-left ranks. A tie counts against
        the partner, and a partner that is not a candidate has an infinite rank.
        """

    @abstractmethod
    def score(self, pairs: Indices) -> Floats:
        """Score any pairs on the scale of the candidates; NaN where a pair has no score."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """The numeric arrays that `from_arrays` needs. Runs store them as safetensors."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, embeddings: Arrays, device: str) -> Self:
        """Rebuild the scores, given the run's embeddings and where to compare them."""


@dataclass(frozen=True)
class Matching:
    """A matcher's result."""

    links: Links
    candidates: Candidates
    scores: FrozenScores
    signals: tuple[str, ...] = ()
    """The signals that the matcher itself used, beside the model's."""
    correspondences: pa.Table | None = None
    """Matched relations and attributes: kind ("relation" or "attribute"), left and right (names),
    inverse (bool), weight (float) and support (links that back the match)."""
    estimate: Estimate | None = None
    messages: tuple[str, ...] = ()
    """Warnings for the user. The pipeline prints them and the run keeps them."""


class Match(Protocol):
    """Turns a named, blind task into a `Matching`, training the model through `learn`."""

    def __call__(
        self,
        task: Task,
        learn: Learn,
        config: Any,
        *,
        without: Collection[str],
        device: torch.device,
        seed: int,
    ) -> Matching: ...


@dataclass(frozen=True)
class Matcher:
    """An entry of `kgalign.linker.MATCHERS`. The matcher's code loads when it is first used."""

    config: type
    function: str  # a `Match`, as "module:name"
    needs_model: bool = True
    signals: tuple[str, ...] = ()  # those that it can use itself, beside the model's
    calibrated: bool = False  # whether its links have a confidence
