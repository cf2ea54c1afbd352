"""What a report says of the run as a whole."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from kgalign.runs.basis import Basis
from kgalign.runs.report.catalogue import RUNNERS_UP, Listed
from kgalign.runs.report.examples import with_examples
from kgalign.runs.result import THRESHOLDS, Result

_BINS = 20  # so that a bin of confidence ends on one of the thresholds


def summary_of(basis: Basis, listed: Listed) -> dict[str, Any]:
    result = basis.result
    return {
        "record": result.record,
        "metrics": result.metrics,
        "curves": {name: [_finite(row) for row in rows] for name, rows in result.curves.items()},
        "sources": sources_of(result),
        "correspondences": with_examples(basis),
        "counts": listed.counts,
        "kept": len(result.found()),
        "cuts": _cuts(result),
        "bins": _bins(result),
        "unexplained": listed.unexplained(),
        "runners_up": {"each": RUNNERS_UP, "in_all": listed.runners_up},
    }


def sources_of(result: Result) -> list[dict[str, Any]]:
    """Each source's `side` and `name` if it has them, a short `label`, `size` and an `example`."""
    task = result.task
    sides: list[str | None]
    if pool := task.left.sources:
        sides, names, sizes = [None] * len(pool.names), pool.names, pool.sizes
        examples = task.left.identifiers.take(np.cumsum(sizes) - sizes).to_pylist()
        labels = list(names)
    else:
        sides, sizes = ["Left", "Right"], task.sizes
        names = result.record["inputs"].get("sides", (None, None))
        examples = [graph.identifiers[0].as_py() for graph in (task.left, task.right)]
        labels = [
            f"{side}: {own}" if own else str(side)
            for side, own in zip(sides, _told_apart(names, examples), strict=True)
        ]
    columns = {"side": sides, "name": names, "label": labels, "size": sizes, "example": examples}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _told_apart(paths: Sequence[str | None], examples: Sequence[str]) -> list[str]:
    """The shortest ends of the two paths that differ, or else the hosts of the two IRIs."""
    parts = [PurePath(path or "").parts for path in paths]
    lengths = range(1, max(map(len, parts)) + 1)
    ends = ([str(PurePath(*own[-n:])) if own else "" for own in parts] for n in lengths)
    hosts = [host[1] if (host := re.match(r"\w+://([^/]+)", iri)) else "" for iri in examples]
    return next((own for own in (*ends, hosts) if own[0] != own[1]), ["", ""])


def _cuts(result: Result) -> list[dict[str, Any]]:
    """For each threshold that the page offers: the links kept, and their precision and recall."""
    confidence, cuts = result.proposals.confidence, []
    if confidence is None:
        return []
    own = result.record["config"]["min_confidence"]
    estimated = {round(row["threshold"], 2): row for row in result.curves["estimated"]}
    tested = result.curves.get("test", [])
    for threshold in sorted({*THRESHOLDS, own}):
        above = [row for row in tested if np.float32(row["threshold"]) >= np.float32(threshold)]
        cut = {"estimate": estimated.get(threshold), "test": above[-1] if above else None}
        if threshold == own:
            cut["estimate"] = result.record["estimate"]
            cut["test"] = result.metrics["links"] if result.metrics else cut["test"]
        kept = np.count_nonzero(confidence >= threshold)
        cuts.append(cut | {"threshold": threshold, "kept": kept})
    return cuts


def _bins(result: Result) -> list[dict[str, Any]]:
    """The histogram. The proposals are best first, so those of a bin are the rows `from`, `to`."""
    links = result.proposals
    certainty = links.score if links.confidence is None else links.confidence
    if not len(finite := certainty[np.isfinite(certainty)]):
        return []
    low, high = (0.0, 1.0) if links.confidence is not None else (finite.min(), finite.max())
    edges = np.linspace(low, high if high > low else low + 1, _BINS + 1).round(6).tolist()
    above = [len(certainty), *(np.count_nonzero(certainty >= edge) for edge in edges[1:-1]), 0]
    return [
        {"low": edges[n], "high": edges[n + 1], "from": above[n + 1], "to": above[n]}
        for n in range(_BINS)
    ]


def _finite(row: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in row.items() if math.isfinite(value)}
