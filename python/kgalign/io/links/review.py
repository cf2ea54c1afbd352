"""The review file: links for a person to accept or reject, in a spreadsheet.

A spreadsheet runs a cell that starts with = + - or @, and rewrites one that looks like a number, a
date or a truth value. An apostrophe before such text prevents both, and is taken off on reading.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, Task, distinct_links
from kgalign.io.files import PathLike, format_suffix, write_text
from kgalign.io.links.base import LinkRows
from kgalign.io.links.pairs import PAIRS, read_pairs
from kgalign.io.links.resolve import resolve
from kgalign.io.log import Log
from kgalign.io.tables import Source, Table

_REVIEW = replace(
    PAIRS,
    rows_are="links to review",
    required=PAIRS.required | {"decision": "decision"},
    may_be_empty=("decision",),
    arrange=None,
)
_DECISIONS = {
    **dict.fromkeys(["accept", "accepted", "yes", "y", "true", "1"], True),
    **dict.fromkeys(["reject", "rejected", "no", "n", "false", "0"], False),
    **dict.fromkeys(["", "?"], None),
}
# A spreadsheet set to another separator starts a cell after that one, inside our quotes.
_CELL_START = r"(?:^|(?<=[,;\t\r\n]))"
_AT_RISK = re.compile(
    r"^(?=[\W\d_]|(?i:true|false)$|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\W*\d)"
    rf"|{_CELL_START}(?=[\s\"]*[-=+@'－＝＋＠])"
)
_GUARD = re.compile(_CELL_START + "'")


def write_review(links: pa.Table, path: PathLike) -> None:
    """Write `left`, `right`, an empty `decision`, and the table's other columns.

    The file is CSV, or TSV if it is so named. One that holds decisions is never overwritten.
    """
    path = Path(path).expanduser()
    if _holds_decisions(path):
        raise InputError(f"{path} may hold decisions, which would be lost. Choose another name.")
    others = [name for name in links.column_names if name not in SIDES]
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter="\t" if format_suffix(path) == ".tsv" else ",")
    writer.writerow([*SIDES, "decision", *others])
    for row in links.to_pylist():
        cells = [row["left"], row["right"], "", *(row[name] for name in others)]
        writer.writerow(map(_cell, cells))
    write_text(path, ["\ufeff", text.getvalue()])  # Excel needs the mark to see UTF-8.


def _cell(value: object) -> object:
    if isinstance(value, float):
        value = "" if np.isnan(value) else f"{value:.4f}"
        return value if value[:1] != "-" else f"'{value}"
    return _AT_RISK.sub("'", value) if isinstance(value, str) else value


def _holds_decisions(path: Path) -> bool:
    try:
        return path.is_file() and any(
            Table(path, _REVIEW, Log()).read_all()["decision"].to_pylist()
        )
    except InputError:
        return True  # Perhaps a review that was saved in another encoding: keep it.


def read_review(source: Source, log: Log) -> LinkRows:
    """The rows of a review file: `left`, `right`, `line`, and `accepted` (null if undecided)."""
    table = Table(source, _REVIEW, log, called="the table of decisions")
    rows = read_pairs(table)
    words = [word.lower() for word in rows["decision"].to_pylist()]
    for word, line in zip(words, rows["line"].to_pylist(), strict=True):
        if word not in _DECISIONS:
            raise InputError(
                f"{table.name}:{line}: {word!r} is not a decision. "
                "Write accept or reject, or leave the cell empty."
            )
    columns: dict[str, pa.Array] = {
        side: pa.array([_GUARD.sub("", cell) for cell in rows[side].to_pylist()], pa.string())
        for side in SIDES
    }
    accepted = pa.array([_DECISIONS[word] for word in words], pa.bool_())
    return LinkRows(table.name, pa.table({**columns, "line": rows["line"], "accepted": accepted}))


def apply_reviews(task: Task, sources: Sequence[Source], log: Log) -> Task:
    """Make accepted pairs seeds, and bar rejected ones. A later file overrules an earlier."""
    decisions: dict[tuple[int, int], bool] = {}
    for source in sources:
        review = read_review(source, log)
        undecided = np.asarray(review.rows["accepted"].is_null())
        rows = log.drop(review.source, review.rows, undecided, "links with no decision")
        pairs, rows = resolve(
            replace(review, rows=rows), task.left.entities, task.right.entities, log
        )
        own: dict[tuple[int, int], bool] = {}
        for (left, right), row in zip(pairs.tolist(), rows.to_pylist(), strict=True):
            if own.setdefault((left, right), row["accepted"]) != row["accepted"]:
                raise InputError(
                    f"{review.source}:{row['line']}: {row['left']!r} and {row['right']!r} "
                    "are both accepted and rejected."
                )
        decisions |= own
        log.note(f"{sum(own.values()):,} accepted, {len(own) - sum(own.values()):,} rejected")

    def decided(verdict: bool) -> Indices:
        chosen = [pair for pair, decision in decisions.items() if decision == verdict]
        return distinct_links(np.array(chosen, np.int64).reshape(-1, 2))

    accepted, rejected = decided(True), decided(False)
    return replace(
        task,
        seed_links=distinct_links(task.seed_links, accepted, without=rejected),
        validation_links=distinct_links(
            task.validation_links, without=distinct_links(accepted, rejected)
        ),
        test_links=distinct_links(task.test_links, without=accepted),
        accepted_links=accepted,
        rejected_links=rejected,
    )
