"""Links in a table: two columns, or statements such as `a <SameAs> b .`"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.columns import Columns
from kgalign.io.files import first_bytes
from kgalign.io.links import sssom
from kgalign.io.links.base import SAME, LinkRows, expand, only_equivalences
from kgalign.io.log import Log
from kgalign.io.tables import Source, Table
from kgalign.io.terms import identifiers, matches

_PREFIX = re.compile(r"@prefix\s+([^\s:]*):\s*<([^>]*)>")


def _arrange(row: Sequence[str]) -> Sequence[str] | None:
    if len(row) == 3 and re.search(SAME, row[1]):
        return ("left", "predicate", "right")
    if all(re.fullmatch(r"(-?[\d.,]+(e-?\d+)?)?", cell) for cell in row[2:]):
        return ("left", "right", "verdict")  # A score, or 1 and 0 for a match and a non-match.
    return None


PAIRS = Columns(
    "links",
    required={
        "left": "left leftentity subject source sourceentity entity1 from",
        "right": "right rightentity object target targetentity entity2 to",
    },
    arrange=_arrange,
)
_LINKS = replace(
    PAIRS,
    optional={
        "predicate": "predicate relation",
        "modifier": "predicatemodifier",
        "verdict": "match ismatch label",
        "decision": "decision",
    },
)


def read(source: Source, log: Log) -> LinkRows:
    table = Table(source, _LINKS, log, called="the table of links")
    rows = read_pairs(table)
    if "decision" in rows.column_names:
        raise InputError(
            f"{table.name} is a review file: not all of its rows are links. Give it as the review."
        )
    if "verdict" in rows.column_names:
        denied = matches(rows["verdict"], r"(?i)^(0([.,]0*)?|false|no)$")
        rows = log.drop(table.name, rows, denied, "pairs that are marked as no match")
    if "predicate" in rows.column_names:
        statements, rows = rows, only_equivalences(table.name, rows, log)
        if len(statements) and not len(rows):
            raise InputError(
                f"{table.name}: no row says that two entities are the same: the predicate is "
                f"{statements['predicate'][0].as_py()!r}, not owl:sameAs or skos:exactMatch."
            )
    if re.fullmatch("(?i)subject.?id", table.header.get("left", "")):
        rows = sssom.interpret(table, rows, log)
    elif prefixes := dict(_PREFIX.findall("".join(table.above))):
        rows = expand(table.name, rows, prefixes)
    return LinkRows(table.name, rows)


def read_pairs(table: Table) -> pa.Table:
    """All the rows, with `left` and `right` first."""
    rows = table.read_all()
    ends = {side: identifiers(rows[side]) for side in PAIRS.required}
    return pa.table(ends | {name: rows[name] for name in rows.column_names if name not in ends})


def is_prefixed_pairs(path: Path) -> bool:
    """Whether a file that is named as Turtle is just its prefixes and then two names a line."""
    lines = [line.split() for line in first_bytes(path).splitlines()[:100]]
    rows = [line for line in lines if line and not line[0].startswith((b"@", b"#"))]
    return bool(rows) and all(len(row) == 2 and row[1][-1:] not in b".;," for row in rows)
