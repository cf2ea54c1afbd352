"""A run's precision from a random sample of its links, which owes nothing to their confidence."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kgalign.decide.links import Links
from kgalign.graph import Indices, among

if TYPE_CHECKING:
    from kgalign.runs.result import Result

_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Audit:
    """The answers about a sample, and a 95% interval for the precision of all the links."""

    links: int
    """How many the sample was drawn from."""
    right: int
    wrong: int
    unsure: int
    """Those may be all wrong or all right, so they widen the interval."""
    precision: float | None
    """Of the links that got a yes or a no."""
    low: float
    high: float

    @classmethod
    def of(cls, links: int, right: int, wrong: int, unsure: int) -> Audit:
        """With the exact interval for drawing without replacement."""
        from scipy.stats import hypergeom  # half a second to import

        def fewest(seen: int) -> int:
            """The fewest of a kind among the links from which a sample may well draw so many."""
            drawn = right + wrong + unsure
            return seen and bisect_left(
                range(links),
                True,
                key=lambda all_: hypergeom.sf(seen - 1, links, all_, drawn) > _TAIL,
            )

        precision = right / (right + wrong) if right + wrong else None
        low, high = fewest(right) / max(links, 1), 1 - fewest(wrong) / max(links, 1)
        return cls(links, right, wrong, unsure, precision, low, high)


def in_random_order(result: Result) -> Links:
    """The links that the run found. Their order is fixed by its seed, whatever the threshold."""
    lots = np.random.default_rng(result.record["config"]["seed"]).random(len(result.found()))
    return result.proposals.take(np.argsort(lots))


def audit(result: Result, asked: Indices, accepted: Indices, rejected: Indices) -> Audit:
    """From the pairs that were put to a person, and those of them that got a yes or a no.

    Only an unbroken start of the random order is a random sample, so no other pair counts. It ends
    at its last answer, and a link before that with no answer is unsure.
    """
    order = in_random_order(result).pairs
    sample = order[np.logical_and.accumulate(among(order, asked))]
    right, wrong = among(sample, accepted), among(sample, rejected)
    size = len(np.trim_zeros(right | wrong, "b"))
    return Audit.of(len(order), yes := int(right.sum()), no := int(wrong.sum()), size - yes - no)
