"""Lets a review's answers correct the scores of the pairs that nobody was asked about.

The questions were chosen for being hard, so they are no sample of the links. But whether a pair was
asked about depends only on what the linker saw of it, which a regression on just that can ignore.
That does not hold for a list of links that someone knew, or of the mistakes that they saw.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgalign.decide.assignment import assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices, Task, among, distinct_links
from kgalign.linker.lesson import Lesson
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared

_FEWEST = 10  # answers; fewer teach too little to be a reason for other links to change
_CERTAIN = 20.0  # the score that stands for an answer in the assignment
_LEAST_OF_EACH = 0.1  # the share of yeses and of noes; with less, only one kind was written down
_MOST_OVERTURNED = 0.8  # even at the threshold about half are; with more, only mistakes were


def all_answers(task: Task) -> Indices:
    return distinct_links(task.accepted_links, task.refused_links)


def unlearnt(task: Task, learnt: Indices) -> Indices:
    """The task's other answers, if there are enough to learn from."""
    answers = task.once(distinct_links(all_answers(task), without=learnt))
    return answers if len(answers) >= _FEWEST else answers[:0]


def corrected(linker: Linker, prepared: Prepared, new: Indices) -> Linker:
    """With these answers in its scorer's lesson, if they are answers to questions.

    Each is set against the log-odds that its pair would have if only the others were answered.
    """
    task = prepared.task
    told = replace(linker, answered=distinct_links(linker.answered, new))
    linker = linker.knowing(distinct_links(task.known_links, without=task.accepted_links))
    comparison = linker.compare(prepared)
    answered = all_answers(task)
    scored = linker.score(prepared, comparison, linker.search(prepared, comparison))
    candidates = PairSet(distinct_links(scored.candidates.pairs, answered), task.sizes)
    score = np.empty(len(candidates), np.float32)
    score[candidates.find(scored.candidates.pairs)] = scored.score
    score[candidates.find(answered)] = -_CERTAIN
    score[candidates.find(task.accepted_links)] = _CERTAIN
    assignment, rows = assign(candidates, score, scored.setting), candidates.find(new)

    scorer, measured = linker.scorer_for(comparison), comparison.measure(new)
    log_odds = assignment.log_odds[rows] - score[rows] + scorer.score(measured)
    log_odds = log_odds.astype(float) + linker.calibration.offset / linker.calibration.slope
    if not _were_asked(same := among(new, task.accepted_links), log_odds > 0):
        return told
    lesson = scorer.lesson or Lesson.blank(measured.mean(axis=1), scorer.scale.numpy())
    lesson = lesson.updated(measured, log_odds, same.astype(float))
    return replace(told, scorer=replace(scorer, lesson=lesson))


def _were_asked(same: NDArray[np.bool_], believed: NDArray[np.bool_]) -> bool:
    """Whether the pairs seem to have been chosen before their answers were known."""
    has_both = _LEAST_OF_EACH <= same.mean() <= 1 - _LEAST_OF_EACH
    return bool(has_both and (same != believed).mean() <= _MOST_OVERTURNED)
