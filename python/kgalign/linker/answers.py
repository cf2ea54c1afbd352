"""Lets a review's answers correct the scores of the pairs that nobody was asked about.

The questions were chosen for being hard, so they are no sample of the links. But whether a pair was
asked about depends only on what the linker saw of it, which a regression on just that can ignore.
"""

from dataclasses import replace

import numpy as np

from kgalign.decide.assignment import assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices, Task, among, distinct_links
from kgalign.linker.lesson import Lesson
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared

_FEWEST = 10  # answers; fewer teach too little to be a reason for other links to change
_CERTAIN = 20.0  # the score that stands for an answer in the assignment


def unlearnt(task: Task, learnt: Indices) -> Indices:
    """The task's other answers, if there are enough to learn from."""
    answers = task.once(distinct_links(task.accepted_links, task.rejected_links, without=learnt))
    return answers if len(answers) >= _FEWEST else answers[:0]


def corrected(linker: Linker, prepared: Prepared, new: Indices) -> Linker:
    """With these answers in its scorer's lesson.

    Each is set against the log-odds that its pair would have if only the others were answered.
    """
    task = prepared.task
    linker = linker.knowing(distinct_links(task.known_links, without=task.accepted_links))
    comparison = linker.compare(prepared)
    answered = distinct_links(task.accepted_links, task.rejected_links)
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
    lesson = scorer.lesson or Lesson.blank(measured.mean(axis=1), scorer.scale.numpy())
    lesson = lesson.updated(measured, log_odds, among(new, task.accepted_links).astype(float))
    lesson = lesson._replace(pairs=distinct_links(lesson.pairs, new))
    return replace(linker, scorer=replace(scorer, lesson=lesson)).knowing(task.known_links)
