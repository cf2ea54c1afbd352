"""Every entity of a run, and the pairs that its report lists."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.decide.links import Links
from kgalign.graph import Indices, distinct_links
from kgalign.runs.report.encoding import as_one_text, rounded
from kgalign.runs.result import Result
from kgalign.runs.runners_up import entity_numbers, runners_up
from kgalign.runs.tables import names_of

RUNNERS_UP = 3  # for each entity: a fourth is seldom the right one, and `explain` has them all
# These two keep the largest report to tens of megabytes, and a benchmark's links all explained.
MOST_RUNNERS_UP = 200_000
MOST_DETAILED = 50_000
_FOR_LINKS = 0.8  # of the pairs with evidence, where links and runners-up compete for them
_FOR_THE_TOP = 0.05  # of the links with evidence: those that the table opens on


@dataclass(frozen=True)
class Listed:
    """The pairs of a report."""

    links: Links
    counts: dict[str, int]
    """How many there are of each kind, in their order. Within a kind, the best are first."""
    detailed: Indices
    """The ascending rows whose evidence the report holds."""
    runners_up: int
    """How many there were, listed or not."""

    def unexplained(self) -> dict[str, int]:
        """How many of the runners-up have no evidence, and how many of the other pairs."""
        links = len(self.links.pairs) - self.counts["candidate"]
        detailed = int(np.searchsorted(self.detailed, links))
        others = len(self.detailed) - detailed
        return {"links": links - detailed, "runners_up": self.counts["candidate"] - others}


def list_pairs(result: Result) -> Listed:
    """All the known, proposed and rejected pairs, and the best runners-up."""
    task, others = result.task, runners_up(result, RUNNERS_UP)
    kinds = {
        "accepted": _unscored(task.once(task.accepted_links)),
        "proposed": result.proposals,
        "seed": _unscored(task.once(distinct_links(task.known_links, without=task.accepted_links))),
        "rejected": _unscored(task.once(task.rejected_links)),
        "candidate": others.take(np.arange(min(len(others.pairs), MOST_RUNNERS_UP))),
    }
    parts = list(kinds.values())
    confidences = [
        np.full(len(part.pairs), np.nan) if part.confidence is None else part.confidence
        for part in parts
    ]
    links = Links(
        np.concatenate([part.pairs for part in parts]),
        np.concatenate([part.score for part in parts]),
        np.concatenate(confidences),
    )
    counts = {kind: len(part.pairs) for kind, part in kinds.items()}
    return Listed(links, counts, _detailed(counts, len(result.found())), len(others.pairs))


def catalogue_of(result: Result, listed: Listed) -> dict[str, Any]:
    """The entities' text, a source after another, and the pairs as numbers of those entities."""
    task, links = result.task, listed.links
    graphs = [task.left] if task.pooled else [task.left, task.right]
    left, right = entity_numbers(result, links.pairs).T
    return {
        "identifiers": as_one_text(pa.chunked_array([graph.identifiers for graph in graphs])),
        "names": as_one_text(pa.chunked_array([names_of(graph) for graph in graphs])),
        "left": left,
        "right": right,
        "score": rounded(links.score, 3),
        "confidence": rounded(links.confidence, 3),
    }


def _unscored(pairs: Indices) -> Links:
    return Links(pairs, np.full(len(pairs), np.nan))


def _detailed(counts: dict[str, int], kept: int) -> Indices:
    """Evidence goes first to the links that are in doubt, and then to the best runners-up."""
    rows = np.split(np.arange(sum(counts.values())), np.cumsum(list(counts.values()))[:-1])
    accepted, proposed, seed, rejected, candidate = rows
    room = int(_FOR_LINKS * MOST_DETAILED)
    place = np.arange(len(proposed))
    distance = np.where(place < _FOR_THE_TOP * room, 0, abs(place - kept))
    links = np.concatenate(
        [accepted, rejected, proposed[np.argsort(distance, kind="stable")], seed]
    )
    return np.sort(np.concatenate([links[:room], candidate, links[room:]])[:MOST_DETAILED])
