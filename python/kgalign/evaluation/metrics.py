"""Hits, mean reciprocal rank, precision and recall."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kgalign.graph import Floats

_CURVE_POINTS = 200


def rank_metrics(ranks: Floats) -> dict[str, float]:
    """Summarise ranks that count from 1. A miss is an infinite rank."""
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 5, 10)}
    return hits | {"mrr": float(np.mean(1 / ranks))}


def link_metrics(correct: NDArray[np.bool_], true_links: int) -> dict[str, float]:
    """Summarise the verdicts on the judged links. With none to judge, precision is 0."""
    return rates(int(correct.sum()), len(correct), true_links)


def rates(right: int, found: int, true: int) -> dict[str, float]:
    """Precision, recall and F1, from the counts."""
    return {
        "precision": right / max(found, 1),
        "recall": right / true,
        "f1": 2 * right / (found + true),
    }


def precision_recall_curve(
    certainty: Floats, correct: NDArray[np.bool_], true_links: int, cuts: Iterable[float] = ()
) -> list[dict[str, float]]:
    """Precision and recall as the threshold on `certainty` falls. Tied links enter together.

    A long curve is thinned, but keeps the point at which each of the `cuts` would end the links.
    """
    order = np.argsort(-certainty, kind="stable")
    certainty, right = certainty[order], correct[order].cumsum()
    last_of_tie = np.flatnonzero(np.diff(certainty, append=-np.inf))
    chosen = np.linspace(0, len(last_of_tie) - 1, min(len(last_of_tie), _CURVE_POINTS))
    kept = np.array([np.count_nonzero(certainty >= float(cut)) for cut in cuts], np.int64)
    return [
        {
            "threshold": float(certainty[i]),
            "precision": float(right[i] / (i + 1)),
            "recall": float(right[i] / true_links),
        }
        for i in np.union1d(last_of_tie[chosen.round().astype(np.int64)], kept[kept > 0] - 1)
    ]
