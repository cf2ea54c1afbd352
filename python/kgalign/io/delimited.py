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
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.io.files import open_bytes
from kgalign.io.terms import mask, unquote

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 64 << 20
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


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    otherwise: str | None = None
    """The delimiter of the lines that lack the usual one."""

    def split(self, line: str) -> list[str]:
        """The cells of one line, taking quotes as text."""
        delimiter = self.delimiter if self.delimiter in line else self.otherwise or self.delimiter
        return [cell.strip() for cell in line.split(None if delimiter == " " else delimiter)]

    def record(self, lines: Iterable[str], strict: bool = True) -> tuple[list[str] | None, int]:
        """The first CSV record, or None if it is badly quoted, and how many lines were read."""
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        try:
            return [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            return None, reader.line_num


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
                raise InputError(
                    f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8."
                ) from None
            number += len(lines)
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{path}:{number}: the line is over {MAX_LINE_BYTES >> 20} MB.")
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
        odd = ~full
        for column in range(self.most, self.width):
            spare = cells.take(offsets[:-1][full] + column)
            odd[full] |= ~mask(pc.is_in(spare, pa.array(FILLER)))
        if self.dialect.quoted and (opening := mask(pc.starts_with(cells, '"'))).any():
            unclosed = opening & (pc.count_substring(cells, '"').to_numpy() % 2 == 1)
            odd[np.searchsorted(offsets, np.flatnonzero(unclosed), "right") - 1] = True
            cells = unquote(cells)

        # Rows that are parsed one by one add their cells after the others.
        starts, is_row = offsets[:-1].copy(), np.ones(len(lines), bool)
        added: list[str] = []
        text = lines.to_pylist() if odd.any() else []
        used = len(lines)
        for index in np.flatnonzero(odd).tolist():
            if not is_row[index]:
                continue
            row, span = self._parse(text, index)
            if row is None and index + span == len(lines) and not final:
                used = index
                break
            # Between tabs, a quote is text if it never closes, or would swallow whole rows.
            stray = row is None or (span > 1 and full[index : index + span].all())
            if stray and full[index] and self.dialect.delimiter == "\t":
                continue
            added += self._fit(row, text[index], number + index)
            starts[index] = len(cells) + len(added) - self.width
            is_row[index + 1 : index + span] = False

        rows = np.flatnonzero(is_row[:used])
        cells = pa.concat_arrays([cells, pa.array(added, pa.string())]) if added else cells
        table = {name: cells.take(starts[rows] + column) for name, column in columns.items()}
        return pa.table({**table, "line": number + rows}), used

    def _parse(self, lines: list[str], index: int) -> tuple[list[str] | None, int]:
        line = lines[index]
        if not self.dialect.quoted or '"' not in line or COMMENT.match(line):
            return self.dialect.split(line), 1
        row, span = self.dialect.record(lines[i] for i in range(index, len(lines)))
        if row is None and span == 1 and line.count('"') % 2 == 0:
            return self.dialect.record([line], strict=False)  # Such as padding after a quote.
        return row, span

    def _fit(self, row: list[str] | None, line: str, number: int) -> list[str]:
        if row is None:
            raise InputError(
                f"{self.path}:{number}: a quoted cell is not closed, or not within "
                f'{csv.field_size_limit():,} characters. Write a quote inside a cell as "".'
            )
        if len(row) >= self.fewest and all(cell in FILLER for cell in row[self.most :]):
            return (row + [""] * self.width)[: self.width]
        if not any(row) or COMMENT.match(line):
            return [""] * self.width
        advice = ""
        if len(row) > self.most and self.dialect.quoted:
            advice = " Put quotes around a cell that holds the separator."
        elif number == 1:
            advice = " If this is a title, delete it, or put a header under it."
        raise InputError(
            f"{self.path}:{number}: expected {self.most} columns separated by "
            f"{DELIMITERS.get(self.dialect.delimiter, self.dialect.delimiter)}, "
            f"but found {len(row)} in {line.strip()[:120]!r}.{advice}"
        )
