"""What every matcher takes and gives back. Entities are indices into their own graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from kgalign.graph import Floats, Indices, Task

if TYPE_CHECKING:
    import pyarrow as pa
    import torch

    from kgalign.decide.links import Candidates, Estimate, Links
    from kgalign.linker.linker import Linker
    from kgalign.models import Trained
    from kgalign.runtime.checkpoints.state import Arrays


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
    trained: Trained | None = None
    linker: Linker | None = None
    messages: tuple[str, ...] = ()
    """Warnings for the user. The pipeline prints them and the run keeps them."""


@dataclass(frozen=True)
class Plan:
    """What a matcher is asked to do, beside the task."""

    settings: Any
    """The matcher's own."""
    model: str
    model_settings: Any
    without: tuple[str, ...]
    types: tuple[str, ...]
    device: torch.device
    seed: int
    cardinality: str = "one-to-one"

    @property
    def duplicated(self) -> tuple[bool, bool]:
        """Whether the left and the right source are said to have duplicates."""
        left, _, right = self.cardinality.partition("-to-")
        return left == "many", right == "many"


class Match(Protocol):
    """Turns a named, blind task into a `Matching`, and trains the plan's model on the way."""

    def __call__(self, task: Task, plan: Plan) -> Matching: ...


@dataclass(frozen=True)
class Matcher:
    """An entry of `kgalign.linker.MATCHERS`. The matcher's code loads when it is first used."""

    config: type
    function: str  # a `Match`, as "module:name"
    needs_model: bool = True
    signals: tuple[str, ...] = ()  # those that it can use itself, beside the model's
    calibrated: bool = False  # whether its links have a confidence
