"""The three ways in which a run is scored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgalign.evaluation.metrics import link_metrics, rank_metrics
from kgalign.graph import Indices, among
from kgalign.linker.base import FrozenScores

type Metrics = dict[str, dict[str, Any]]


def evaluate(
    scores: FrozenScores,
    links: Indices,
    reference: Indices,
    unlinked: tuple[Indices, Indices],
    *,
    complete: bool = False,
) -> Metrics:
    """Score a run against distinct reference links, none of which it was given.

    `test_pool` is the papers' protocol, with the reference's entities as the only candidates.
    `all_entities` ranks among every unlinked entity, as a user would have to. `links` judges the
    links themselves, and counts those that it can't. A `complete` reference judges them all.
    """
    test_pool = np.unique(reference[:, 0]), np.unique(reference[:, 1])
    judged, correct = judge(links, reference, complete=complete)
    return {
        "test_pool": _ranking(scores, reference, test_pool),
        "all_entities": _ranking(scores, reference, unlinked),
        "links": link_metrics(correct, len(reference)) | {"unjudged": int((~judged).sum())},
    }


def judge(
    links: Indices, reference: Indices, *, complete: bool = False
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which links the reference can judge, and which of those are right.

    Unless the reference is `complete`, a link counts only if its left or right entity is in it.
    """
    judged = np.isin(links[:, 0], reference[:, 0]) | np.isin(links[:, 1], reference[:, 1])
    judged |= complete
    return judged, among(links[judged], reference)


def _ranking(
    scores: FrozenScores, reference: Indices, pools: tuple[Indices, Indices]
) -> dict[str, dict[str, float]]:
    """Both directions' metrics. A pair with an entity outside the pools is a miss."""
    inside = np.isin(reference[:, 0], pools[0]) & np.isin(reference[:, 1], pools[1])
    ranks = np.full((2, len(reference)), np.inf)
    if inside.any():
        ranks[:, inside] = scores.ranks(reference[inside], *pools)
    return {"left_to_right": rank_metrics(ranks[0]), "right_to_left": rank_metrics(ranks[1])}
