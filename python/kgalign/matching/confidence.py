"""Calibrates the assignment's probabilities on links that were held back from it."""

from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from kgalign.graph import Indices, Task, among, distinct_links, one_to_one
from kgalign.matching.assignment import Assignment
from kgalign.matching.base import Estimate, Floats
from kgalign.matching.pairs import PairSet

_MIN_HELD_BACK = 50
UNCALIBRATED = (
    f"There are too few seed links to calibrate on (it takes {2 * _MIN_HELD_BACK}, one-to-one). "
    "The confidence orders the links, but it is not a probability."
)
_MAX_HELD_BACK = 3000
_MIN_LOG_ODDS = -3.0
_MIN_RECAPTURED = 16
_TINY = 1e-100


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a line through the log-odds. The default changes nothing."""

    slope: float = 1.0
    offset: float = 0.0
    estimate: Estimate | None = None

    def state(self) -> tuple[Any, ...]:
        """For a checkpoint."""
        return self.slope, self.offset, self.estimate and astuple(self.estimate)

    @classmethod
    def restored(cls, slope: float, offset: float, estimate: tuple[Any, ...] | None) -> Self:
        """From a checkpoint."""
        return cls(slope, offset, Estimate(*estimate) if estimate else None)

    def confidence(self, log_odds: Floats) -> Floats:
        """The chance that a link with these log-odds in the assignment is right."""
        return expit(self.slope * _tempered(log_odds) + self.offset)


def count_links(candidates: PairSet, assignment: Assignment, held: Indices) -> float | None:
    """How many true links there are in all, by capture and recapture. None if it can't be told.

    The surer links are nearly all right, and they are the same share of all the true links as
    they are of the held-back ones.
    """
    links = candidates.mutual_best(assignment.log_odds)
    found = assignment.log_odds[links[np.isin(links, candidates.find(held))]]
    if len(found) < _MIN_RECAPTURED:
        return None
    bar = np.median(found)
    return float(np.sum(assignment.log_odds[links] >= bar) * len(held) / np.sum(found >= bar))


def calibrate(
    candidates: PairSet, assignment: Assignment, held: Indices, free: tuple[int, int]
) -> Calibration:
    """Judge the link that each held-back entity was given, and fit the confidence to that.

    Held-back entities all have a partner, and many others don't. So each also stands in for those,
    with its partner hidden: whatever it would then be linked to is wrong.
    """
    partner = candidates.find(held)
    proposed = np.full(len(candidates) + 1, -np.inf)  # the last stands for "no candidate"
    links = candidates.mutual_best(assignment.log_odds)
    proposed[links] = assignment.log_odds[links]

    cases = []
    for side, odds in enumerate(assignment.odds):
        entities = held[:, side]
        given = candidates.best(side, assignment.log_odds, 1)[entities, 0]
        cases.append((proposed[given], given == partner, np.full(len(held), 0.5)))

        others = np.append(odds, 0.0)
        others[partner] = 0
        best = others[candidates.best(side, np.log(others[:-1] + _TINY), 1)[entities, 0]]
        rest = np.maximum(1 + candidates.totals(side, others[:-1])[entities] - best, 1)
        unmatched = max(free[side] / max(assignment.matched, len(held)) - 1, 0)
        weight = np.full(len(held), 0.5 * unmatched)
        cases.append((np.log(best / rest + _TINY), np.zeros(len(held), bool), weight))
    log_odds, correct, weight = (np.concatenate(column) for column in zip(*cases, strict=True))
    likely = log_odds > _MIN_LOG_ODDS
    log_odds, correct, weight = log_odds[likely], correct[likely], weight[likely]

    x, sign = _tempered(log_odds), np.where(correct, 1.0, -1.0)

    def loss(line: Floats) -> float:
        fit = -(weight * log_expit(sign * (line[0] * x + line[1]))).sum()
        return fit + (line[0] - 1) ** 2 + line[1] ** 2 / 8

    line = minimize(loss, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    calibration = Calibration(*line.tolist())
    estimate = Estimate(calibration.confidence(log_odds), correct, len(held), weight)
    return replace(calibration, estimate=estimate)


def _tempered(log_odds: Floats) -> Floats:
    """Near the identity around 0. A few hundred links can't vouch for odds of a million to one."""
    return 4 * np.arcsinh(log_odds.astype(np.float64) / 4)


def hold_back(task: Task, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Split the known links into anchors and links to fit on, of which there are enough or none.

    A folder's validation links are the first to be held back. Links from a review never are,
    since they were chosen for being hard.
    """
    links = rng.permutation(distinct_links(task.known_links))
    links = links[np.argsort(~among(links, task.validation_links), kind="stable")]
    eligible = np.flatnonzero(one_to_one(links) & ~among(links, task.accepted_links))
    count = min(max(round(share * len(eligible)), _MIN_HELD_BACK), _MAX_HELD_BACK)
    held = eligible[: count if len(eligible) >= 2 * _MIN_HELD_BACK else 0]
    return np.delete(links, held, axis=0), links[held]
