"""Calibrates the assignment's probabilities on links that were held back from it."""

from collections.abc import Collection
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from kgalign.decide.assignment import Assignment
from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices, Task, among, distinct_links, one_to_one
from kgalign.linker.base import Estimate, Floats

_MIN_HELD_BACK = 50
UNCALIBRATED = (
    f"There are too few seed links to calibrate on (it takes {2 * _MIN_HELD_BACK}, one-to-one). "
    "The confidence orders the links, but it is not a probability."
)
_MAX_HELD_BACK = 3000
_MIN_LOG_ODDS = -3.0
_MIN_RECAPTURED = 16
_TINY = 1e-100
_STANDARD_ERRORS = 2
_SURE = 3.0  # log-odds above which links count in capture and recapture; the better half always do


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


def count_facts(task: Task, without: Collection[str]) -> list[Indices]:
    """For each graph, how many triples each entity is in, of the kinds that are in use."""
    counts = []
    for graph in (task.left, task.right):
        owners = [np.empty(0, np.int64)]
        if "structure" not in without:
            owners.append(graph.triples[:, ::2].ravel())
        if "values" not in without:
            owners.append(graph.literals["entity"].to_numpy())
        counts.append(np.bincount(np.concatenate(owners), minlength=graph.num_entities))
    return counts


def represented(
    candidates: PairSet, assignment: Assignment, held: Indices, facts: list[Indices]
) -> Floats | None:
    """How many true links each held-back link stands for. None if that can't be told.

    This is capture and recapture. The surer links are nearly all right, so the share of them that
    was held back is the share of all true links that was. People tend to know the links of
    well-described entities, which are also the easiest to find, so the share is fitted as a
    logistic function of how many facts a link's poorer entity has.
    """
    links = candidates.mutual_best(assignment.log_odds)
    recaptured, log_odds = np.isin(links, candidates.find(held)), assignment.log_odds[links]
    if recaptured.sum() < _MIN_RECAPTURED:
        return None
    sure = log_odds >= min(float(np.median(log_odds[recaptured])), _SURE)
    recaptured = recaptured[sure]

    def richness(pairs: Indices) -> Floats:
        return np.log1p(np.minimum(facts[0][pairs[:, 0]], facts[1][pairs[:, 1]]))

    x = richness(candidates.pairs[links[sure]])
    # The slope has to show beyond chance, or it would only add noise where seeds are drawn evenly.
    gap, noise = x[recaptured].mean() - x.mean(), x.var() / recaptured.sum()
    if gap <= _STANDARD_ERRORS * np.sqrt(noise):
        return np.full(len(held), 1 / recaptured.mean())
    slope, offset = _logistic(x - x.mean(), recaptured, np.ones(len(x)), 0, (1, 0))
    within_the_data = np.maximum(richness(held), x[recaptured].min())
    return 1 / expit(slope * (within_the_data - x.mean()) + offset)


def calibrate(
    candidates: PairSet,
    assignment: Assignment,
    held: Indices,
    weights: Floats | None,
    free: tuple[int, int],
) -> Calibration:
    """Judge the link that each held-back entity was given, and fit the confidence to that.

    Held-back entities all have a partner, and many others don't. So each also stands in for those,
    with its partner hidden: whatever it would then be linked to is wrong. `weights` are those that
    `represented` gave.
    """
    share = np.full(len(held), 0.5) if weights is None else 0.5 * weights / weights.mean()
    partner = candidates.find(held)
    proposed = np.full(len(candidates) + 1, -np.inf)  # the last stands for "no candidate"
    links = candidates.mutual_best(assignment.log_odds)
    proposed[links] = assignment.log_odds[links]

    cases = []
    for side, odds in enumerate(assignment.odds):
        entities = held[:, side]
        given = candidates.best(side, assignment.log_odds, 1)[entities, 0]
        cases.append((proposed[given], given == partner, share))

        others = np.append(odds, 0.0)
        others[partner] = 0
        best = others[candidates.best(side, np.log(others[:-1] + _TINY), 1)[entities, 0]]
        rest = np.maximum(1 + candidates.totals(side, others[:-1])[entities] - best, 1)
        unmatched = max(free[side] / max(assignment.matched, len(held)) - 1, 0)
        cases.append((np.log(best / rest + _TINY), np.zeros(len(held), bool), share * unmatched))
    log_odds, correct, weight = (np.concatenate(column) for column in zip(*cases, strict=True))
    likely = log_odds > _MIN_LOG_ODDS
    log_odds, correct, weight = log_odds[likely], correct[likely], weight[likely]

    calibration = Calibration(*_logistic(_tempered(log_odds), correct, weight, 1, (1, 1 / 8)))
    estimate = Estimate(calibration.confidence(log_odds), correct, len(held), weight)
    return replace(calibration, estimate=estimate)


def _logistic(
    x: Floats, outcome: NDArray[np.bool_], weight: Floats, slope: float, decay: tuple[float, float]
) -> tuple[float, float]:
    """The slope and offset of the outcomes' log-odds. `decay` pulls them to `slope` and to 0."""
    sign, start = np.where(outcome, 1.0, -1.0), np.array([slope, 0.0])

    def loss(line: Floats) -> float:
        fit = -(weight * log_expit(sign * (line[0] * x + line[1]))).sum()
        return fit + (line - start) ** 2 @ decay

    slope, offset = minimize(loss, start, bounds=[(0.1, None), (None, None)]).x.tolist()
    return slope, offset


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
