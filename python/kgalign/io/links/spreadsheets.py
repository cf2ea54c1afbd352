"""Keeping text as text in a spreadsheet.

A spreadsheet runs a cell that starts with = + - or @, and rewrites one that looks like a number, a
date or a truth value. An apostrophe before such text prevents both, and is taken off on reading.
"""

import re

import pyarrow as pa

from kgalign.graph.vocabulary import Text

# A spreadsheet set to another separator starts a cell after that one, inside our quotes.
_CELL_START = r"(?:^|(?<=[,;\t\r\n]))"
_AT_RISK = re.compile(
    r"^(?=[\W\d_]|(?i:true|false)$|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\W*\d)"
    rf"|{_CELL_START}(?=[\s\"]*[-=+@'－＝＋＠])"
)
_GUARD = re.compile(_CELL_START + "'")


def guarded(text: str) -> str:
    return _AT_RISK.sub("'", text)


def unguarded(cells: Text) -> pa.Array:
    return pa.array([_GUARD.sub("", cell) for cell in cells.to_pylist()], pa.string())
