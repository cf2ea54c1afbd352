"""The review file: links for a person to accept or reject, in a spreadsheet."""

import csv
import io
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, SetAside, Task, both_ways, distinct_links
from kgalign.io.files import PathLike, as_path, format_suffix, write_text
from kgalign.io.inference.layout import Columns
from kgalign.io.links.base import LinkRows
from kgalign.io.links.headers import ENDS
from kgalign.io.links.pools import spelt_for
from kgalign.io.links.resolve import resolve, resolve_judged
from kgalign.io.links.spreadsheets import guarded, unguarded
from kgalign.io.links.verdicts import VERDICTS, Further, from_verdicts
from kgalign.io.log import Log
from kgalign.io.rows import Rows, rows_of
from kgalign.io.tables import SourceLike
from kgalign.io.terms import identifiers, is_empty

BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to see UTF-8.
_REVIEW = Columns(
    "links to review", ENDS | {"decision": " ".join(VERDICTS)}, may_be_empty=("decision",)
)


def write_review(links: pa.Table, path: PathLike) -> None:
    """Write `left`, `right`, an empty `decision`, and the table's other columns.

    The file is CSV, or TSV if it is so named. One that holds decisions is never overwritten.
    """
    path = Path(path).expanduser()
    if holds_decisions(path):
        raise InputError(f"{path} may hold decisions, which would be lost. Choose another name.")
    others = [name for name in links.column_names if name not in SIDES]
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter="\t" if format_suffix(path) == ".tsv" else ",")
    writer.writerow([*SIDES, "decision", *others])
    for row in links.to_pylist():
        cells = [row["left"], row["right"], "", *(row[name] for name in others)]
        writer.writerow(map(_cell, cells))
    write_text(path, [BYTE_ORDER_MARK, text.getvalue()])


def _cell(value: object) -> object:
    if isinstance(value, float):
        value = "" if np.isnan(value) else f"{value:.4f}"
        return value if value[:1] != "-" else f"'{value}"
    return guarded(value) if isinstance(value, str) else value


def holds_decisions(path: Path) -> bool:
    path = path.expanduser()
    try:
        return (
            path.is_file() and not is_empty(review_rows(path, Log()).read_all()["decision"]).all()
        )
    except InputError:
        return True  # Perhaps a review that was saved in another encoding: keep it.


def review_rows(source: SourceLike, log: Log) -> Rows:
    return rows_of(source, _REVIEW, log, called="the table of decisions")


def read_review(source: SourceLike, log: Log) -> LinkRows:
    table = review_rows(source, log)
    rows = table.read_all()
    name = table.layout.names[table.places["decision"]]
    same = from_verdicts(Further(table.name, name, rows["decision"], rows["line"]))
    ends: dict[str, pa.Array] = {side: unguarded(identifiers(rows[side])) for side in SIDES}
    return LinkRows(table.name, pa.table({**ends, "line": rows["line"], "same": same}))


def read_answers(source: SourceLike, task: Task, log: Log) -> tuple[Indices, Indices, Indices]:
    """All of a review's pairs, those accepted and those rejected. A pool's go both ways round."""
    review = read_review(source, log)
    review = spelt_for(review, task.left) if task.pooled else review
    names = task.left.identifiers, task.right.identifiers
    accepted, rejected = resolve_judged(review, *names, log)
    answers = resolve(review, *names, Log())[0], accepted, rejected
    return (
        (both_ways(answers[0]), both_ways(accepted), both_ways(rejected))
        if task.pooled
        else answers
    )


def listed_reviews(review: SourceLike | None) -> Sequence[SourceLike]:
    """From none, one, or a list of files."""
    if review is None:
        return []
    return review if isinstance(review, list | tuple) and all(map(as_path, review)) else [review]


def apply_reviews(
    task: Task, sources: Sequence[SourceLike], log: Log, duplicated: Collection[str] = ()
) -> Task:
    """Make accepted pairs seeds, and bar rejected ones.

    A review overrules all that came before it, known links too: of a pair that it judges, and of an
    entity that it links, unless its partner's side is among the `duplicated`.
    """
    for source in sources:
        review = read_review(source, log)
        accepted, rejected = resolve_judged(review, task.left.entities, task.right.entities, log)
        known = task.known_links
        relinked = np.zeros(len(known), bool)
        for end, other in enumerate(SIDES[::-1]):
            relinked |= np.isin(known[:, end], accepted[:, end]) & (other not in duplicated)
        replaced = distinct_links(known[relinked], without=accepted)
        if len(replaced):
            example = f"{task.left.entities[replaced[0, 0]]} {task.right.entities[replaced[0, 1]]}"
            reason = "earlier links of entities that it links anew"
            log.set_aside(SetAside(review.source, reason, len(replaced), example))
        overruled = distinct_links(rejected, replaced)
        task = replace(
            task,
            seed_links=distinct_links(task.seed_links, accepted, without=overruled),
            validation_links=distinct_links(
                task.validation_links, without=distinct_links(accepted, overruled)
            ),
            test_links=distinct_links(task.test_links, without=accepted),
            accepted_links=distinct_links(task.accepted_links, accepted, without=overruled),
            rejected_links=distinct_links(task.rejected_links, rejected, without=accepted),
            refused_links=distinct_links(task.refused_links, rejected, without=accepted),
        )
    return task


def apply_pool_reviews(task: Task, sources: Sequence[SourceLike], log: Log) -> Task:
    """Make accepted pairs seeds, and bar rejected ones. A review overrules what came before it."""
    for source in sources:
        _, accepted, rejected = read_answers(source, task, log)
        task = replace(
            task,
            seed_links=distinct_links(task.seed_links, accepted, without=rejected),
            accepted_links=distinct_links(task.accepted_links, accepted, without=rejected),
            rejected_links=distinct_links(task.rejected_links, rejected, without=accepted),
            refused_links=distinct_links(task.refused_links, rejected, without=accepted),
        )
    return task
