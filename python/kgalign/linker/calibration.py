"""Checks the assignment's probabilities on known links that were held back from it.

Every check is weighed against what the scorer says alone, so it counts for nothing with no known
links, and for more the more there are.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from kgalign.decide.assignment import assign
from kgalign.decide.links import ScoredPairs
from kgalign.graph import Floats, Indices, Task, among, both_ways, distinct_links, one_to_one

_MAX_HELD_BACK = 3000  # more would do the evidence more good as known links
ENOUGH_HELD_BACK = 50
"""Fewer say little of the scores, so this many are held back if that leaves enough to train on."""
_ENOUGH_ANCHORS = 75
_MIN_LOG_ODDS = -3.0  # nobody keeps a link under this, so the fit need not suit it
_EVEN_RECAPTURES = 4  # with these, capture and recapture is as good as EM, which may be half out
_FULL_TRUST = 0.98  # beyond it, EM would move the count by under 1%, and is not run
_FREAKS = 0.5  # such pairs in a job: Jeffreys' prior for a count that nothing else tells
_TINY = 1e-100
_STANDARD_ERRORS = 2
_SURE = (
    1.0  # log-odds from which links count in capture and recapture; most recaptured ones always do
)
# A scorer that learnt from easy links underrates hard ones: down to these log-odds, about this
# share of them is right.
_DOUBTFUL, _DOUBTFUL_RIGHT = -1.0, 0.75
_LINE_DECAY = (10.0, 1.0)  # slope and offset, at full overlap: the scorer may be out by about 1


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a line through the log-odds. The default changes nothing."""

    slope: float = 1.0
    offset: float = 0.0
    held_back: int = 0
    """How many known links it was fitted to."""

    def confidence(self, links: float, free: int, known: int) -> Callable[[Floats], Floats]:
        """From log-odds to the chance that a link is right, given how many are found and known.

        Sources that share nothing may still have a pair that is alike in every way, so no score
        makes a link sure where it is almost the only one.
        """
        freaks = _FREAKS * max(1 - links / max(free, 1), 0)
        genuine = max(known + links, 1) / (max(known + links, 1) + freaks)
        return lambda log_odds: genuine * expit(self.slope * _tempered(log_odds) + self.offset)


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


def count_links(scored: ScoredPairs, held: Indices, facts: list[Indices]) -> float | None:
    """How many true links there are among the free entities, if the held-back links tell."""
    weights, recaptured = _inverse_propensities(scored, held, facts)
    if not recaptured:
        return None
    trust = recaptured / (recaptured + _EVEN_RECAPTURES)
    if trust > _FULL_TRUST:
        return float(weights.sum())
    alone = assign(scored.candidates, scored.score, replace(scored.setting, matched=None)).matched
    return float(weights.sum() ** trust * max(alone, len(held)) ** (1 - trust))


def _inverse_propensities(
    scored: ScoredPairs, held: Indices, facts: list[Indices]
) -> tuple[Floats, int]:
    """How many true links each held-back link stands for, and how many were found again.

    This is capture and recapture. The surer links are nearly all right, so the share of them that
    was held back is the share of all true links that was. People tend to know the links of
    well-described entities, which are also the easiest to find, so the share is fitted as a
    logistic function of how many facts a link's poorer entity has.
    """

    def richness(pairs: Indices) -> Floats:
        left, right = pairs.T
        return np.log1p(np.minimum(facts[0][left], facts[1][right]))

    candidates = scored.candidates
    links = candidates.mutual_best(scored.assignment.log_odds)
    recaptured, log_odds = np.isin(links, candidates.find(held)), scored.assignment.log_odds[links]
    if not recaptured.any():
        return np.ones(len(held)), 0
    count, x = int(recaptured.sum()), richness(candidates.pairs[links])
    sure = log_odds >= min(float(np.quantile(log_odds[recaptured], 0.2)), _SURE)

    # The slope has to show beyond chance, or it would only add noise where seeds are drawn evenly.
    again = sure & recaptured
    gap, noise = x[again].mean() - x[sure].mean(), x[sure].var() / again.sum()
    if gap <= _STANDARD_ERRORS * np.sqrt(noise) + 1e-9:
        return np.full(len(held), sure.sum() / again.sum()), count
    # Hardly any sure link joins poor entities, so the slope is fitted to the doubtful ones too.
    used = sure | (log_odds > _DOUBTFUL)
    right = np.where(recaptured, 1, np.maximum(expit(log_odds), _DOUBTFUL_RIGHT))[used]
    centre = x[used].mean()
    slope, offset = _logistic(x[used] - centre, recaptured[used], right, 0, (1, 0))
    within_the_data = np.maximum(richness(held), x[used & recaptured].min())
    return 1 / expit(slope * (within_the_data - centre) + offset), count


def calibrate(scored: ScoredPairs, held: Indices, facts: list[Indices]) -> Calibration:
    """Judge the link that each held-back entity was given, and fit the confidence to that.

    Held-back entities all have a partner, and many others don't. So each also stands in for those,
    with its partner hidden: whatever it would then be linked to is wrong.
    """
    if not len(held):
        return Calibration()
    candidates, assignment = scored.candidates, scored.assignment
    weights, _ = _inverse_propensities(scored, held, facts)
    share = 0.5 * weights / weights.mean()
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
        unmatched = max(scored.setting.free[side] / max(assignment.matched, len(held)) - 1, 0)
        cases.append((np.log(best / rest + _TINY), np.zeros(len(held), bool), share * unmatched))
    log_odds, correct, weight = (np.concatenate(column) for column in zip(*cases, strict=True))
    likely = log_odds > _MIN_LOG_ODDS
    log_odds, correct, weight = log_odds[likely], correct[likely], weight[likely]
    # A decoy that stands for many entities has their weight, but still tells only what one does.
    stood_for = np.sqrt(np.prod(scored.setting.free)) / max(assignment.matched, len(held))
    decay = _LINE_DECAY[0] * stood_for, _LINE_DECAY[1] * stood_for
    return Calibration(*_logistic(_tempered(log_odds), correct, weight, 1, decay), len(held))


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
    """Split the known links into anchors, and links to fit and to check on.

    A folder's validation links are the first to be held back. Links from a review never are,
    since they were chosen for being hard.
    """
    links = rng.permutation(task.once(distinct_links(task.known_links)))
    links = links[np.argsort(~among(links, task.validation_links), kind="stable")]
    eligible = np.flatnonzero(one_to_one(links) & ~among(links, task.accepted_links))
    least = min(ENOUGH_HELD_BACK, len(eligible) - _ENOUGH_ANCHORS)
    count = int(np.clip(share * len(eligible), least, _MAX_HELD_BACK))
    held = eligible[:count]
    anchors, held = np.delete(links, held, axis=0), links[held]
    return (both_ways(anchors), both_ways(held)) if task.pooled else (anchors, held)
