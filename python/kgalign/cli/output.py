"""Results as text on stdout. Nothing in them is ever read as markup."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from kgalign.runtime import launcher
from kgalign.runtime.progress import printable

if TYPE_CHECKING:
    from kgalign.evaluation import Metrics
    from kgalign.review.audit import Audit
    from kgalign.runs import Run
    from kgalign.runs.explain import Candidate, Edge, Entity, Explanation, Value

_console = Console(markup=False, highlight=False, emoji=False)

_ROWS_OF_EVIDENCE = 5
_VALUE_WIDTH = 60
_STATUSES = {
    "linked": ("linked", "bold green"),
    "unsure": ("best match, but under the minimum confidence", "yellow"),
    "candidate": ("not linked", ""),
    "given": ("given as a link", "bold green"),
    "accepted": ("accepted in review", "bold green"),
    "rejected": ("rejected", "red"),
}


def show(line: str = "", style: str = "") -> None:
    """Print one line."""
    if launcher.is_first():
        _console.print(Text(printable(line), style=style), soft_wrap=True)


def counted(count: int, noun: str) -> str:
    """For example "1 link", or "2,000 links"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summary(run: Run, folder: Path | None) -> None:
    """What a run found, and how good that is as far as anyone can tell."""
    record, result = run.record, run.result
    found, seconds = len(result.found()), sum(record["stage_seconds"].values())
    what, file = counted(found, "new link"), "alignment.tsv"
    if result.task.pooled:
        what, file = counted(record["counts"]["clusters"], "cluster"), "clusters.tsv"
    show(f"Found {what} in {seconds:.1f} s{f': {folder / file}' if folder else ''}", "bold")
    if changes := record.get("updated"):
        where = f": {folder / 'changes.tsv'}" if folder else ""
        show(f"Added {counted(changes['added'], 'link')} and removed {changes['removed']:,}{where}")
    for source, count in record.get("duplicates", {}).items():
        if result.task.pooled:
            show(f"{source} has {counted(count, 'duplicate')}.")
        else:
            show(
                f"The {source} source has {counted(count, 'duplicate')}, and every copy is linked."
            )
    if accepted := len(result.task.once(result.task.accepted_links)):
        show(f"The alignment also has the {counted(accepted, 'link')} accepted in review.")
    if unsure := len(result.proposals.pairs) - found:
        threshold = record["config"]["min_confidence"]
        more = counted(unsure, "merge") if result.task.pooled else f"{unsure:,} more"
        show(f"Left out {more}, with a confidence under {threshold}.")
    if estimate := record["estimate"]:
        basis = "the links' confidence"
        if held_back := estimate["held_back"]:
            basis = counted(held_back, "held-back seed link")
        if found:
            rates = f"precision {estimate['precision']:.3f}, recall {estimate['recall']:.3f}"
            show(f"Estimated from {basis}: {rates}")
    if searches := record["approximate_searches"]:
        recall, of_nearest = (
            min(search[key] for search in searches) for key in ("recall", "recall_of_nearest")
        )
        show(
            f"Candidates came from an approximate index. Its worst search found {recall:.1%} of "
            f"the true candidates, and {of_nearest:.1%} of the nearest ones."
        )
    if run.metrics is not None:
        show()
        metrics(run.metrics, f"On {counted(record['counts']['test_links'], 'test link')}")


def metrics(scores: Metrics, title: str = "") -> None:
    """The three protocols, as a table. Clusters have no ranks."""
    rated = {"links": "links"}
    if "clusters" in scores:
        rated = {"links": "pairs in one cluster", "clusters": "whole clusters"}
    else:
        show(f"{title:<28}{'Hits@1':>8}{'Hits@5':>8}{'Hits@10':>8}{'MRR':>8}", "bold")
    for protocol in ("test_pool", "all_entities"):
        for direction, values in scores.get(protocol, {}).items():
            label = f"{protocol}, {direction}".replace("_", " ")
            show(f"{label:<28}" + "".join(f"{value:>8.3f}" for value in values.values()))
    for key, label in rated.items():
        line = "{}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}"
        show(line.format(label, **scores[key]))
    if unjudged := scores["links"].get("unjudged"):  # A stored run may not have counted them.
        show(
            f"{counted(unjudged, 'link')} could not be judged: neither entity is in the reference. "
            "If it has every true link, use `kgalign evaluate --complete`."
        )


def audit(found: Audit) -> None:
    """The precision that a random sample's answers show."""
    size = found.right + found.wrong + found.unsure
    answers = f"{found.right:,} right, {found.wrong:,} wrong, {found.unsure:,} unsure"
    show(f"Audited {size:,} of {counted(found.links, 'link')}: {answers}")
    show(f"Precision {found.precision:.3f} (95% interval: {found.low:.3f} to {found.high:.3f})")


def explanations(explained: Iterable[Explanation]) -> None:
    """Each candidate with its evidence."""
    for explanation in explained:
        home = explanation.source or f"the {explanation.side} graph"
        show(f"{_full(explanation.entity)}, in {home}", "bold")
        _rows("cluster", [*map(_full, explanation.cluster)])
        if not explanation.candidates:
            others = "no other entity" if explanation.source else "nothing in the other graph"
            show(f"  No candidates: {others} has any evidence in common with it.")
        for number, candidate in enumerate(explanation.candidates, 1):
            show()
            show(f"{number}. {_full(candidate.partner)}", "bold")
            _verdict(candidate)
            if candidate.names:
                _rows("names", ['"{}"  |  "{}"'.format(*candidate.names)])
            if candidate.kilometres is not None:
                _rows("position", [f"{candidate.kilometres:,.2f} km apart"])
            for label, pairs in (
                ("same values", candidate.same_values),
                ("other values", candidate.different_values),
            ):
                _rows(label, [f"{_value(left)}  |  {_value(right)}" for left, right in pairs])
            edges = candidate.shared_neighbours
            _rows("neighbours", [f"{_edge(left)}  |  {_edge(right)}" for left, right in edges])
        show()


def _verdict(candidate: Candidate) -> None:
    status, style = _STATUSES[candidate.status]
    parts = [status]
    if candidate.confidence is not None:
        parts.append(f"confidence {candidate.confidence:.4f}")
    if candidate.score is not None:
        parts.append(f"score {candidate.score:.3f}")
    show("   " + ", ".join(parts), style)
    if candidate.taken_by is not None:
        _rows("linked to", [_full(candidate.taken_by)])
    largest_first = sorted(candidate.contributions.items(), key=lambda part: -abs(part[1]))
    terms = [f"{name} {value:+.1f}" for name, value in largest_first if round(value, 1)]
    _rows("score", [", ".join(terms)] if terms else [])


def _rows(label: str, rows: list[str]) -> None:
    shown = rows[:_ROWS_OF_EVIDENCE]
    if len(rows) > len(shown):
        shown.append(f"and {len(rows) - len(shown):,} more")
    for number, row in enumerate(shown):
        show(f"   {'' if number else label:<14}{row}")


def _full(entity: Entity) -> str:
    named = entity.name not in (None, entity.identifier)
    return f"{entity.identifier} ({entity.name})" if named else entity.identifier


def _edge(edge: Edge) -> str:
    arrow = "<-" if edge.inverse else "->"
    return f"{_short(edge.relation)} {arrow} {edge.neighbour.name or edge.neighbour.identifier}"


def _value(value: Value) -> str:
    text = value.text if len(value.text) <= _VALUE_WIDTH else value.text[:_VALUE_WIDTH] + "..."
    return f'{_short(value.attribute)} "{text}"'


def _short(identifier: str) -> str:
    """An IRI's last part that is more than a number, and any other identifier whole.

    Each step of a path is shortened.
    """
    return re.sub(r"(?:^|(?<= > ))\w+://\S*[/#](?=[^/#\d])", "", identifier)
