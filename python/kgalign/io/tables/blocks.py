"""Parsing a block of delimited text.

Arrow's CSV reader parses each block that follows RFC 4180. It can't be given the others: one stray
quote makes it swallow the rows below without a word, and it strips the quotes from `"chat"@fr`.
"""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File
from kgalign.io.lines import joined
from kgalign.io.schema import Dialect
from kgalign.io.tables.table import FILLER
from kgalign.io.terms import among, contiguous, is_empty, mask, matches, trimmed, unquote

COMMENT = re.compile(r"#( |#|\r?$|[\w-]+:(\s|$))")
DELIMITERS = {
    "@@@": "@@@",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))  # It is the process's.


def describe(dialect: Dialect) -> str:
    return f"separated by {DELIMITERS.get(dialect.delimiter, dialect.delimiter)}"


def split_line(line: str, dialect: Dialect) -> list[str]:
    """The cells of one line, taking quotes as text."""
    delimiter = dialect.delimiter
    delimiter = delimiter if delimiter in line else dialect.otherwise or delimiter
    cells = line.split(None if delimiter == " " else delimiter, limits.COLUMNS)
    return [cell.strip() for cell in cells]


def first_record(
    lines: Iterable[str], dialect: Dialect, strict: bool = True
) -> tuple[list[str] | None, int]:
    """The first CSV record, or None if it is badly quoted, and how many lines were read."""
    marks = {"delimiter": dialect.delimiter, "quotechar": dialect.quote}
    reader = csv.reader(lines, skipinitialspace=True, strict=strict, **marks)  # type: ignore[arg-type]
    try:
        return [cell.strip() for cell in next(reader)[: limits.COLUMNS + 1]], reader.line_num
    except csv.Error:
        return None, reader.line_num


@dataclass(frozen=True)
class BlockParser:
    """Turns lines into the cells at these `columns`, and each row's `line`."""

    file: File
    dialect: Dialect
    columns: dict[str, int]
    width: int
    """How many cells a row usually has."""
    fewest: int
    most: int
    """Any cell after this many must be filler."""

    def regular(self, lines: pa.StringArray, number: int) -> pa.Table | None:
        """The rows, if all of them are well quoted and of the usual width."""
        text, delimiter, quote = joined(lines), self.dialect.delimiter, self.dialect.quote
        if len(delimiter.encode()) > 1:
            return None
        starts = np.arange(len(lines))
        if quoted := bool(quote) and quote.encode() in text:
            mark, bound = (f"\\x{ord(character):02x}" for character in (quote, delimiter))
            cell = rf"(?:[^{mark}{bound}\r\n]*|{mark}(?:[^{mark}]|{mark}{mark})*{mark})"
            if not matches(pa.array([text]), rf"\A(?:{cell}[{bound}\r\n])*{cell}\z")[0]:
                return None
            quotes = pc.count_substring(lines, quote).to_numpy()
            starts = np.flatnonzero((np.cumsum(quotes) - quotes) % 2 == 0)
            if delimiter == "\t" and len(starts) < len(lines):
                return None  # Two stray quotes may have whole rows between them.
        names = list(map(str, range(self.width)))
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, quote_char=quoted and quote, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        spare = (trimmed(column) for column in cells.columns[self.most :])
        if len(cells) != len(starts) or not all(among(c, FILLER).all() for c in spare):
            return None
        table = {name: trimmed(contiguous(cells[place])) for name, place in self.columns.items()}
        return pa.table({**table, "line": number + starts})

    def irregular(self, lines: pa.StringArray, number: int, final: bool) -> tuple[pa.Table, int]:
        """The rows, and how many lines they took: a quote may be open at the block's end.

        Every line is split at once, and those that then look wrong go through `csv` one by one.
        """
        columns = self.columns
        quote = self.dialect.quote
        parts = pc.split_pattern(lines, self.dialect.delimiter)
        offsets, cells = parts.offsets.to_numpy(), pc.utf8_trim_whitespace(parts.values)
        full = np.diff(offsets) == self.width
        blank = is_empty(pc.utf8_trim_whitespace(lines)) if not full.all() else ~full
        odd = ~full & ~blank
        for column in range(self.most, self.width):
            spare = cells.take(offsets[:-1][full] + column)
            odd[full] |= ~among(spare, FILLER)
        if quote and (opening := mask(pc.starts_with(cells, quote))).any():
            unclosed = opening & (pc.count_substring(cells, quote).to_numpy() % 2 == 1)
            odd[np.searchsorted(offsets, np.flatnonzero(unclosed), "right") - 1] = True
            cells = unquote(cells, quote)

        # Rows that are parsed one by one add the wanted cells after the others, as blank lines do.
        wanted = np.array(list(columns.values()))
        places, is_row = offsets[:-1] + wanted[:, None], np.ones(len(lines), bool)
        places[:, blank] = len(cells)
        added = [""]
        text = lines.to_pylist() if odd.any() else []
        used = len(lines)
        for index in np.flatnonzero(odd).tolist():
            if not is_row[index]:
                continue
            # Between tabs, a quote is text if it never closes, or would swallow a whole row.
            wary = full[index] and self.dialect.delimiter == "\t"
            below = range(index + 1, len(lines))
            more = takewhile(lambda line: not full[line], below) if wary else below
            row, span = self._parse(text[index], map(text.__getitem__, more))
            if row is None and index + span == len(lines) and not final:
                used = index
                break
            if row is None and wary:
                continue
            row = self._fit(row, text[index], number + index)
            places[:, index] = range(len(cells) + len(added), len(cells) + len(added) + len(wanted))
            added += (row[place] if place < len(row) else "" for place in columns.values())
            is_row[index + 1 : index + span] = False

        rows = np.flatnonzero(is_row[:used])
        if odd.any() or blank.any():
            cells = pa.concat_arrays([cells, pa.array(added)])
        table = {name: cells.take(own[rows]) for name, own in zip(columns, places, strict=True)}
        return pa.table({**table, "line": number + rows}), used

    def _parse(self, line: str, below: Iterable[str]) -> tuple[list[str] | None, int]:
        dialect = self.dialect
        if not dialect.quote or dialect.quote not in line or COMMENT.match(line):
            return split_line(line, dialect), 1
        row, span = first_record(chain([line], below), dialect)
        if row is None and span == 1 and line.count(dialect.quote) % 2 == 0:
            return first_record([line], dialect, strict=False)  # Such as padding after a quote.
        return row, span

    def _fit(self, row: list[str] | None, line: str, number: int) -> list[str]:
        where = f"{self.file}:{number}"
        if row is None:
            raise InputError(
                f'{where}: a quoted cell is not closed. Write a quote inside a cell as "".'
            )
        limits.check_count(where, len(row), limits.COLUMNS, "columns")
        if len(row) >= self.fewest and all(cell in FILLER for cell in row[self.most :]):
            return row
        if not any(row) or COMMENT.match(line):
            return []
        advice = ""
        if len(row) > self.most and self.dialect.quote:
            advice = " Put quotes around a cell that holds the separator."
        elif number == 1:
            advice = " If this is a title, delete it, or put a header under it."
        raise InputError(
            f"{where}: expected {self.most} columns {describe(self.dialect)}, "
            f"but found {len(row)} in {line.strip()[:120]!r}.{advice}"
        )
