"""Applies what a run learnt to its own sources, or to newer copies of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from kgalign.decide.clusters import components
from kgalign.decide.links import Candidates
from kgalign.decide.pairs import PairSet
from kgalign.errors import InputError
from kgalign.graph import Task, distinct_links
from kgalign.graph.moves import Moves
from kgalign.linker.answers import corrected
from kgalign.linker.base import Matching, Plan
from kgalign.linker.earlier import Earlier
from kgalign.linker.frozen import AssignedScores
from kgalign.linker.linker import Linker
from kgalign.linker.matchers import link, prepare
from kgalign.linker.prepared import Prepared
from kgalign.linker.revision import Revision
from kgalign.linker.rounds import Standing, believing
from kgalign.linker.schedule import settle
from kgalign.models import Embeddings, Trained

_ROUNDS = 4  # for new entities' links to become evidence for their neighbours


@dataclass(frozen=True)
class Learnt:
    """A linker and a model, with the task whose entities they count by, and what they gave."""

    task: Task
    linker: Linker
    trained: Trained | None
    scores: AssignedScores
    candidates: Candidates


def match_again(learnt: Learnt, task: Task, plan: Plan) -> Matching:
    """Link the whole task without fitting anything."""
    moves = Moves(learnt.task, task)
    (prepared, trained), linker = prepared_again(learnt, moves, plan), learnt.linker
    if not moves.is_none or not np.array_equal(
        distinct_links(task.known_links), linker.belief.known
    ):
        linker = _settled(replace(_carried(learnt, moves, prepared), matched=None), prepared)
    return replace(link(linker, prepared, plan), trained=trained)


def match_newer(learnt: Learnt, revision: Revision, task: Task, plan: Plan) -> Matching:
    """Link a newer task. After a small change, only the pairs that it touches are measured."""
    moves = revision.moves
    prepared, trained = prepared_again(learnt, moves, plan)
    if not revision.is_large and not len(revision.answers):
        prepared.earlier = _earlier(learnt, moves, prepared, revision.touched)
    linker = _carried(learnt, moves, prepared)
    if revision.is_large:
        # Found links must not overwrite what known links or answers have taught.
        taught_itself = len(task.known_links) == len(task.accepted_links) and not linker.lesson
        linker = replace(linker, matched=None)
        linker = _settled(linker, prepared, plan.settings.rounds if taught_itself else 0)
    lesson = linker.lesson
    if len(revision.answers):
        linker = corrected(linker, prepared, revision.answers)
    if (task.pooled or "neighbours" in prepared.evidence) and (
        len(revision.answers) or not revision.is_large
    ):
        linker = _settled(linker, prepared)
    matching = replace(link(linker, prepared, plan), trained=trained)
    return revision(matching, corrected=linker.lesson is not lesson)


def prepared_again(learnt: Learnt, moves: Moves, plan: Plan) -> tuple[Prepared, Trained | None]:
    """The newer task's evidence with the run's model, and that model by the task's numbers."""
    prepared, trained = prepare(moves.new, plan), learnt.trained
    if trained:
        # The model's own weights have rows for the old entities.
        embeddings, weights = _rows(trained.embeddings, moves), trained.weights
        trained = replace(trained, embeddings=embeddings, weights=weights if moves.is_none else {})
        prepared.add_model(embeddings, moves(learnt.linker.guessed)[0])
    if differing := prepared.evidence.keys() ^ (learnt.linker.states.keys() - {"classes"}):
        raise InputError(
            f"These sources are not like the run's: only one of the two has {min(differing)} "
            "as evidence. Align them afresh."
        )
    return prepared, trained


def _carried(learnt: Learnt, moves: Moves, prepared: Prepared) -> Linker:
    """The linker on the old links whose entities are still there."""
    old, task = learnt.linker, prepared.task
    pairs, rows = moves(old.belief.pairs)
    steady, shortlist, guessed, answered = (
        moves(links)[0] for links in (old.belief.steady, old.shortlist, old.guessed, old.answered)
    )
    log_odds, unaided = old.belief.log_odds[rows], old.belief.unaided[rows]
    belief = replace(
        old.belief, shape=task.sizes, pairs=pairs, log_odds=log_odds, unaided=unaided, steady=steady
    )
    if task.pooled:
        belief = replace(belief, clusters=components(moves(old.belief.sure)[0], task.sizes[0]))
    shortlist = distinct_links(shortlist, pairs)
    linker = replace(old, belief=belief, shortlist=shortlist, guessed=guessed, answered=answered)
    return linker.knowing(task.known_links)


def _settled(linker: Linker, prepared: Prepared, lessons: int = 0) -> Linker:
    """After rounds in which the task's own links become evidence, or so many that also learn."""
    scored, known = linker.predict(prepared)[0].scored, prepared.task.known_links
    standing = Standing(linker, scored, np.zeros(len(scored.score), np.float32), spreading=False)
    held = known[:0] if lessons else None
    return believing(
        settle("again", standing.knowing(prepared, known), prepared, held, lessons or _ROUNDS),
        prepared,
    )


def _earlier(
    learnt: Learnt, moves: Moves, prepared: Prepared, touched: Sequence[NDArray[np.bool_]]
) -> Earlier:
    # Another of a set of copies may now be the one that is compared.
    left, right = (
        own | (copies.groups[2] > 1) for own, copies in zip(touched, prepared.copies, strict=True)
    )
    pairs, rows = moves(learnt.scores.candidates.pairs)
    shown, shown_rows = moves(learnt.candidates.pairs)
    parts = {kind: part[shown_rows] for kind, part in learnt.candidates.contributions.items()}
    return Earlier(
        (left, right),
        PairSet(pairs, prepared.task.sizes),
        learnt.scores.scores[rows],
        Candidates(shown, learnt.candidates.score[shown_rows], parts),
    )


def _rows(embeddings: Embeddings, moves: Moves) -> Embeddings:
    """For the newer task's entities, with zeros for those that are new."""
    left, right = (
        pad(vectors, (0, 0, 0, 1))[torch.from_numpy(rows).to(vectors.device)]
        for vectors, rows in zip(
            (embeddings.left, embeddings.right), moves.back.places, strict=True
        )
    )
    return Embeddings(left, right, embeddings.reverse and _rows(embeddings.reverse, moves))
