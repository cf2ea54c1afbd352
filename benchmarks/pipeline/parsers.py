"""What the CSV libraries make of files that the manual promises to read, or to refuse.

    python benchmarks/pipeline/parsers.py

Each library is told the delimiter and the number of columns. Needs duckdb and polars.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import polars
import pyarrow.csv
from harness import header, row

from kgalign.io.schema import Dialect, Layout
from kgalign.io.tables import TextTable

NAMES = ("a", "b", "c")
Rows = list[tuple[str, ...]]
CASES: dict[str, tuple[str, str, Rows | None]] = {
    # The text, its delimiter, and its rows, or None if it must be refused.
    "A quoted separator and line break": ('a,"b,\nc",d\n', ",", [("a", "b,\nc", "d")]),
    "A space before a quoted cell": ('a, "b, c",d\n', ",", [("a", "b, c", "d")]),
    '`"chat"@fr` between tabs': ('a\tb\t"chat"@fr\n', "\t", [("a", "b", '"chat"@fr')]),
    "Two stray quotes between tabs": (
        'a\tb\t"c\nd\te\tf"\n',
        "\t",
        [("a", "b", '"c'), ("d", "e", 'f"')],
    ),
    "A quote that never closes": ('a,b,"c\nd,e,f\n', ",", None),
}


def ours(path: Path, delimiter: str) -> Rows:
    layout, places = Layout(Dialect(delimiter), None, NAMES), {"a": 0, "b": 1, "c": 2}
    batches = TextTable(path).batches(layout, places, len(NAMES))
    return [tuple(map(cells.get, NAMES)) for rows in batches for cells in rows.to_pylist()]


def arrow(path: Path, delimiter: str) -> Rows:
    parse = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    table = pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(column_names=NAMES), parse)
    return [tuple(cells.values()) for cells in table.to_pylist()]


def duck(strict: bool, path: Path, delimiter: str) -> Rows:
    options = {"quotechar": '"', "escapechar": '"', "auto_detect": False, "strict_mode": strict}
    columns = dict.fromkeys(NAMES, "text")
    return duckdb.read_csv(path, header=False, sep=delimiter, columns=columns, **options).fetchall()


def polar(path: Path, delimiter: str) -> Rows:
    return polars.read_csv(path, has_header=False, separator=delimiter, infer_schema=False).rows()


PARSERS: dict[str, Callable[[Path, str], Rows]] = {
    "kgalign": ours,
    "pyarrow": arrow,
    "DuckDB": partial(duck, True),
    "DuckDB, not strict": partial(duck, False),
    "Polars": polar,
}


def outcome(
    parse: Callable[[Path, str], Rows], text: str, delimiter: str, rows: Rows | None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table.txt")).write_text(text)
        try:
            return "right" if parse(path, delimiter) == rows else "misread"
        except (ValueError, duckdb.Error, polars.exceptions.PolarsError):
            return "right" if rows is None else "refused"


if __name__ == "__main__":
    header("File", *PARSERS)
    for label, case in CASES.items():
        row(label, *(outcome(parse, *case) for parse in PARSERS.values()))
