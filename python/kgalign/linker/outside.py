"""Runs a matcher from outside the package, and keeps its result in a form that needs no code."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kgalign.decide.assignment import Setting
from kgalign.decide.links import Candidates, Links
from kgalign.decide.pairs import PairSet
from kgalign.errors import InputError
from kgalign.graph import Task, among, pair_keys
from kgalign.graph.knowledge_graph import check_indices
from kgalign.graph.selection import of_types
from kgalign.linker.base import Matching, Plan
from kgalign.linker.frozen import AssignedScores
from kgalign.linker.training import train
from kgalign.models import Embeddings, Trained
from kgalign.outside import Outside


@dataclass(frozen=True)
class Matches:
    """The pairs that a matcher has scored. A test link is ranked among these."""

    pairs: ArrayLike  # [n, 2], distinct, as left and right entities
    score: ArrayLike  # [n], higher for likelier pairs
    linked: ArrayLike | None = None  # [n] booleans; by default, the pairs that are mutually best
    confidence: ArrayLike | None = None  # [n], the probability that a pair is a link


class OwnMatcher(Protocol):
    """What `align` takes as a matcher. It may also have a `name`, `signals` and `settings`."""

    def match(
        self, task: Task, embeddings: Callable[[], Embeddings], *, signals: tuple[str, ...]
    ) -> Matches:
        """Score some pairs. `embeddings()` trains the run's model on the seed links."""


def match(task: Task, plan: Plan) -> Matching:
    """Ask the matcher. The model trains only if the matcher asks for its embeddings."""
    matcher: Outside = plan.settings
    trained: list[Trained] = []

    def embeddings() -> Embeddings:
        if plan.model == "none":
            raise InputError(f"{matcher.name} asks for embeddings, so it needs a model.")
        if not trained:
            trained.append(train(task, task.seed_links, plan))
        return trained[0].embeddings

    signals = task.usable_signals(matcher.signals, plan.without)
    found = matcher.call("matcher", task, embeddings, signals=signals)
    if not isinstance(found, Matches):
        raise InputError(f"{matcher.name}.match must return Matches, not {type(found).__name__}.")
    try:
        links, pairs, score = _checked(found, task, plan.types)
    except InputError as error:
        raise InputError(f"{matcher.name}.match: {error}") from error
    free = len(task.unlinked[0]), len(task.unlinked[1])
    scores = AssignedScores(pairs, score, score, Setting(free, None, False), final=True)
    candidates = Candidates(pairs.pairs, score)
    return Matching(links, candidates, scores, signals, trained=trained[0] if trained else None)


def _checked(found: Matches, task: Task, types: Collection[str]) -> tuple[Links, PairSet, NDArray]:
    """The links, and all the pairs with their scores, less those that are settled already."""
    pairs = np.asarray(found.pairs)
    pairs = pairs.astype(np.int64) if pairs.dtype.kind in "iu" else pairs
    pairs = pairs if pairs.size else np.empty((0, 2), np.int64)
    check_indices("pairs", pairs, task.sizes)
    keys, order = np.unique(pair_keys(pairs), return_index=True)
    if len(keys) < len(pairs):
        raise InputError("a pair is listed twice.")
    is_open = ~among(pairs, task.rejected_links)
    for side, wanted in enumerate(of_types(task, types)):
        is_open &= wanted[pairs[:, side]] & np.isin(pairs[:, side], task.unlinked[side])
    order = order[is_open[order]]

    def column(name: str, kind: type) -> NDArray[Any]:
        values: NDArray[Any] = np.asarray(getattr(found, name), kind)
        if values.shape != (len(pairs),) or not np.isfinite(values).all():
            raise InputError(f"{name} must hold one finite value for each of {len(pairs)} pairs.")
        return values[order]

    kept, score = PairSet(pairs[order], task.sizes), column("score", np.float32)
    confidence = None if found.confidence is None else column("confidence", np.float32)
    if confidence is not None and ((confidence < 0) | (confidence > 1)).any():
        raise InputError("confidence must be between 0 and 1.")
    if found.linked is None:
        linked = kept.mutual_best(score)
    else:
        linked = np.flatnonzero(column("linked", np.bool_))
    return Links(kept.pairs, score, confidence).take(linked), kept, score


def memory_needed(task: Task, settings: Outside, *, without: Collection[str]) -> int:
    """Unknown, so that no job is refused for it."""
    return 0
