"""Splitting delimited text into cells, a block of lines at a time.

Arrow splits every line at once. The few that then look wrong, because a quoted cell holds a
delimiter or a line break, go through the `csv` module one by one. A CSV reader alone would not do:
it cannot name the line of a fault, and one stray quote in a TSV file makes it swallow later rows.
"""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import open_bytes
from kgalign.io.terms import is_empty, mask, unquote

BLOCK_BYTES = 4 << 20
COMMENT = re.compile(r"#( |#|\r?$|[\w-]+:(\s|$))")
FILLER = ("", ".")
"""What follows a row's last cell, given a trailing separator or a line like `s p o .`"""
DELIMITERS = {
    "@@@": "@@@",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))  # It is the process's.


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    otherwise: str | None = None
    """The delimiter of the lines that lack the usual one."""

    def split(self, line: str) -> list[str]:
        """The cells of one line, taking quotes as text."""
        delimiter = self.delimiter if self.delimiter in line else self.otherwise or self.delimiter
        cells = line.split(None if delimiter == " " else delimiter, limits.COLUMNS)
        return [cell.strip() for cell in cells]

    def record(self, lines: Iterable[str], strict: bool = True) -> tuple[list[str] | None, int]:
        """The first CSV record, or None if it is badly quoted, and how many lines were read."""
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        try:
            return [cell.strip() for cell in next(reader)[: limits.COLUMNS + 1]], reader.line_num
        except csv.Error:
            return None, reader.line_num


def not_utf8(where: object) -> InputError:
    return InputError(f"{where}: this is not UTF-8 text. Save the file as UTF-8.")


def line_blocks(path: Path) -> Iterator[pa.StringArray]:
    """The file's lines with their line ends, in arrays of about `BLOCK_BYTES`."""
    with open_bytes(path) as stream:
        rest, newline, number = b"", b"", 1
        while (fresh := stream.read(BLOCK_BYTES)) or rest:
            data = rest + fresh
            if not newline:  # Lines end in CR only where the file's start has no LF.
                newline = b"\n" if b"\n" in data else b"\r" if b"\r" in data[:-1] else b""
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(newline or b"\n")) + 1
            offsets = np.r_[0, ends if fresh else len(data)].astype(np.int32)
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
            lines = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
            rest = data[offsets[-1] :]
            try:
                str(memoryview(data)[: offsets[-1]], "utf-8")
            except UnicodeDecodeError as error:
                line = number + np.searchsorted(offsets, error.start, "right") - 1
                raise not_utf8(f"{path}:{line}") from None
            if number == 1 and b"\0" in data[:4]:  # UTF-16 with no mark is valid UTF-8.
                raise not_utf8(f"{path}:1")
            lengths = np.diff(offsets, append=len(data))
            where = f"{path}:{number + lengths.argmax()}"
            limits.check_count(where, lengths.max(), limits.LINE_BYTES, "bytes a line")
            number += len(lines)
            if codecs.BOM_UTF8[:1] in data:  # Files that were joined keep their marks.
                lines = pc.utf8_ltrim(lines, "\ufeff")
            if len(lines):
                yield lines


@dataclass(frozen=True)
class RowReader:
    """Reads a file's rows."""

    path: Path
    dialect: Dialect
    width: int
    """How many cells a row usually has."""
    fewest: int
    most: int
    """Any cell after this many must be filler."""

    def batches(self, columns: dict[str, int], skip: int) -> Iterator[pa.Table]:
        """The trimmed cells of these columns, and each row's `line`, after the first `skip` lines.

        Blank lines and comments come out as rows of empty cells.
        """
        held, number = pa.array([], pa.string()), skip + 1
        for lines in line_blocks(self.path):
            lines, skip = lines[skip:], max(0, skip - len(lines))
            lines = pa.concat_arrays([held, lines]) if len(held) else lines
            rows, used = self._split(lines, number, columns, final=False)
            held, number = lines[used:], number + used
            where, advice = f"{self.path}:{number}", "Is a quote never closed?"
            size = pc.sum(pc.binary_length(held), min_count=0).as_py()
            limits.check_count(where, size, limits.LINE_BYTES, "bytes a row", advice)
            yield rows
        if len(held):
            yield self._split(held, number, columns, final=True)[0]

    def _split(
        self, lines: pa.StringArray, number: int, columns: dict[str, int], final: bool
    ) -> tuple[pa.Table, int]:
        """The rows, and how many lines they took: a quote may be open at the block's end."""
        parts = pc.split_pattern(lines, self.dialect.delimiter)
        offsets, cells = parts.offsets.to_numpy(), pc.utf8_trim_whitespace(parts.values)
        full = np.diff(offsets) == self.width
        blank = is_empty(pc.utf8_trim_whitespace(lines)) if not full.all() else ~full
        odd = ~full & ~blank
        for column in range(self.most, self.width):
            spare = cells.take(offsets[:-1][full] + column)
            odd[full] |= ~mask(pc.is_in(spare, pa.array(FILLER)))
        if self.dialect.quoted and (opening := mask(pc.starts_with(cells, '"'))).any():
            unclosed = opening & (pc.count_substring(cells, '"').to_numpy() % 2 == 1)
            odd[np.searchsorted(offsets, np.flatnonzero(unclosed), "right") - 1] = True
            cells = unquote(cells)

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
        if not self.dialect.quoted or '"' not in line or COMMENT.match(line):
            return self.dialect.split(line), 1
        row, span = self.dialect.record(chain([line], below))
        if row is None and span == 1 and line.count('"') % 2 == 0:
            return self.dialect.record([line], strict=False)  # Such as padding after a quote.
        return row, span

    def _fit(self, row: list[str] | None, line: str, number: int) -> list[str]:
        where = f"{self.path}:{number}"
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
        if len(row) > self.most and self.dialect.quoted:
            advice = " Put quotes around a cell that holds the separator."
        elif number == 1:
            advice = " If this is a title, delete it, or put a header under it."
        raise InputError(
            f"{where}: expected {self.most} columns separated by "
            f"{DELIMITERS.get(self.dialect.delimiter, self.dialect.delimiter)}, "
            f"but found {len(row)} in {line.strip()[:120]!r}.{advice}"
        )
