"""Applies what a run learnt to its own sources, or to newer copies of them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn.functional import pad

from kgalign.decide.clusters import components
from kgalign.errors import InputError
from kgalign.graph import Indices, Task, distinct_links, pair_keys, positions
from kgalign.linker.base import Matching, Plan
from kgalign.linker.linker import Linker
from kgalign.linker.matchers import link, prepare
from kgalign.linker.prepared import Prepared
from kgalign.linker.rounds import Standing, believing
from kgalign.linker.schedule import settle
from kgalign.models import Embeddings, Trained

_VERY_LIKELY = 20.0  # log-odds
_ROUNDS = 4  # for new entities' links to become evidence for their neighbours


@dataclass(frozen=True)
class Learnt:
    """A linker and a model, with the task whose entities they count by."""

    task: Task
    linker: Linker
    trained: Trained | None


def match_again(learnt: Learnt, task: Task, plan: Plan, altered: bool = False) -> Matching:
    """Link the task without fitting anything. Its entities' facts may have been `altered`."""
    (prepared, trained), linker = prepared_again(learnt, task, plan), learnt.linker
    known = distinct_links(task.known_links)
    if (
        altered
        or not _same_entities(task, learnt.task)
        or not np.array_equal(known, linker.belief.known)
    ):
        standing = _carried(learnt, prepared).knowing(prepared, known)
        linker = believing(settle("again", standing, prepared, None, _ROUNDS), prepared)
    return replace(link(linker, prepared, plan), trained=trained)


def prepared_again(learnt: Learnt, task: Task, plan: Plan) -> tuple[Prepared, Trained | None]:
    """The task's evidence with the run's model, and that model by the task's numbers."""
    prepared, trained, old = prepare(task, plan), learnt.trained, learnt.task
    if trained:
        # The model's own weights have rows for the old entities.
        weights = trained.weights if _same_entities(task, old) else {}
        embeddings = _rows(trained.embeddings, _places(task, old))
        trained = replace(trained, embeddings=embeddings, weights=weights)
        prepared.add_model(embeddings, moved(learnt.linker.guessed, old, task)[0])
    if differing := prepared.evidence.keys() ^ (learnt.linker.states.keys() - {"classes"}):
        raise InputError(
            f"These sources are not like the run's: only one of the two has {min(differing)} "
            "as evidence. Align them afresh."
        )
    return prepared, trained


def _same_entities(task: Task, other: Task) -> bool:
    return (
        task.left.qualified == other.left.qualified
        and task.right.qualified == other.right.qualified
    )


def _carried(learnt: Learnt, prepared: Prepared) -> Standing:
    """The new task's pairs, scored on the old links whose entities are still there."""
    old, task = learnt.linker, prepared.task
    pairs, rows = moved(old.belief.pairs, learnt.task, task)
    steady, shortlist, guessed = (
        moved(links, learnt.task, task)[0]
        for links in (old.belief.steady, old.shortlist, old.guessed)
    )
    # What was known to the old run is only very likely now, unless the task gives it again.
    log_odds, unaided = (
        np.minimum(part[rows], _VERY_LIKELY) for part in (old.belief.log_odds, old.belief.unaided)
    )
    belief = replace(
        old.belief, shape=task.sizes, pairs=pairs, log_odds=log_odds, unaided=unaided, steady=steady
    )
    if task.pooled:
        sure = moved(old.belief.sure, learnt.task, task)[0]
        belief = replace(belief, clusters=components(sure, task.sizes[0]))
    shortlist = distinct_links(shortlist, pairs)
    linker = replace(old, belief=belief, shortlist=shortlist, guessed=guessed, matched=None)
    scored = linker.predict(prepared)[0].scored
    return Standing(linker, scored, np.zeros(len(scored.score), np.float32))


def _places(task: Task, other: Task) -> tuple[Indices, Indices]:
    """Where each of the task's left and right entities is in the other, or -1."""
    return (
        positions(task.left.qualified, other.left.qualified),
        positions(task.right.qualified, other.right.qualified),
    )


def moved(pairs: Indices, old: Task, new: Task) -> tuple[Indices, Indices]:
    """The pairs that the new task still has, sorted by its numbers, and their old rows."""
    left, right = _places(old, new)
    ends = np.column_stack([left[pairs[:, 0]], right[pairs[:, 1]]])
    rows = np.flatnonzero((ends >= 0).all(axis=1))
    rows = rows[np.argsort(pair_keys(ends[rows]))]
    return ends[rows], rows


def _rows(embeddings: Embeddings, places: tuple[Indices, Indices]) -> Embeddings:
    """These rows, with zeros for -1."""
    left, right = (
        pad(vectors, (0, 0, 0, 1))[torch.from_numpy(rows).to(vectors.device)]
        for vectors, rows in zip((embeddings.left, embeddings.right), places, strict=True)
    )
    return Embeddings(left, right, embeddings.reverse and _rows(embeddings.reverse, places))
