"""Tables in delimited text."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io import limits
from kgalign.io.files import File, sha256, stem
from kgalign.io.lines import joined, line_blocks
from kgalign.io.schema import Dialect, Layout
from kgalign.io.tables.blocks import COMMENT, BlockParser, describe, first_record, split_line
from kgalign.io.tables.table import PREVIEW_ROWS, Preview, Table
from kgalign.runtime.threads import in_threads

_PREVIEW_CHARACTERS = 1 << 20
_DIRECTIVE = re.compile(r"\s*$|@prefix\s|\"?sep=.\"?\s*$")
_COLUMNS_A_BLOCK, _MOST_BLOCKS = 64, 3
"""Each column of a block has a fixed cost, so a wider table is read in larger blocks."""
_LINES_A_CELL = 100
"""How far back a block's end is moved, to keep a cell with line breaks in one piece."""


class TextTable(Table):
    def __init__(self, file: File) -> None:
        self.file, self.name, self.stem = file, str(file), stem(file)
        self._previews: dict[Dialect, Preview] = {}
        self._first_lines: dict[str, tuple[list[str], list[str]]] = {}

    def format(self, dialect: Dialect) -> str:
        return describe(dialect)

    def digest(self) -> str:
        return sha256(self.file)

    def first_lines(self, encoding: str) -> tuple[list[str], list[str]]:
        """The preamble (blank lines, comments and the likes of `sep=;`), and some lines after."""
        if encoding not in self._first_lines:
            above: list[str] = []
            sample: list[str] = []
            room = _PREVIEW_CHARACTERS
            blocks = line_blocks(self.file, encoding)
            for line in (line.as_py() for block in blocks for line in block):
                if not sample and (COMMENT.match(line) or _DIRECTIVE.match(line)):
                    above.append(line)
                    limits.check_count(
                        self.name, len(above), limits.LINES_ABOVE, "lines above the table"
                    )
                    continue
                sample.append(line)
                room -= len(line)
                if len(sample) == PREVIEW_ROWS or (room < 0 and len(sample) > 1):
                    break
            self._first_lines[encoding] = above, sample
        return self._first_lines[encoding]

    def preview(self, dialect: Dialect) -> Preview:
        if dialect not in self._previews:
            self._previews[dialect] = self._preview(dialect)
        return self._previews[dialect]

    def _preview(self, dialect: Dialect) -> Preview:
        above, lines = self.first_lines(dialect.encoding)
        rows, start = {}, 0
        while start < len(lines):
            row, span = first_record(lines[start:], dialect) if dialect.quote else (None, 1)
            if row is None:
                row, span = split_line(lines[start], dialect), 1
            if any(row):
                rows[len(above) + start + 1] = row
            start += span
        return Preview(rows, above)

    def batches(self, layout: Layout, columns: dict[str, int], fewest: int) -> Iterator[pa.Table]:
        dialect, preview = layout.dialect, self.preview(layout.dialect)
        most, skip = len(layout.names), len(preview.preamble)
        if layout.header is not None:
            breaks = sum(name.count("\n") for name in preview.rows.get(layout.header, ()))
            skip = layout.header + breaks
        width = max(len(preview.typical()[1]), most)
        parser = BlockParser(self.file, dialect, columns, width, fewest, most)

        held, number = pa.array([], pa.string()), skip + 1
        blocks = self._blocks(dialect, skip, width)
        for lines, rows in in_threads(lambda block: (block[0], parser.regular(*block)), blocks):
            used = len(lines)
            if rows is None or len(held):
                lines = pa.concat_arrays([held, lines])
                rows, used = parser.irregular(lines, number, final=False)
            held, number = lines[used:], number + used
            where, advice = f"{self.name}:{number}", "Is a quote never closed?"
            size = pc.sum(pc.binary_length(held), min_count=0).as_py()
            limits.check_count(where, size, limits.LINE_BYTES, "bytes a row", advice)
            yield rows
        if len(held):
            yield parser.irregular(held, number, final=True)[0]

    def _blocks(
        self, dialect: Dialect, skip: int, width: int
    ) -> Iterator[tuple[pa.StringArray, int]]:
        """The lines after the first `skip`, and each block's first line. Few end inside quotes."""
        rest, number = pa.array([], pa.string()), skip + 1
        size = min(1 + width // _COLUMNS_A_BLOCK, _MOST_BLOCKS)
        for lines in line_blocks(self.file, dialect.encoding, size):
            lines, skip = lines[skip:], max(0, skip - len(lines))
            lines = pa.concat_arrays([rest, lines]) if len(rest) else lines
            end = len(lines)
            text = np.frombuffer(joined(lines), np.uint8) if end and dialect.quote else None
            if text is not None and np.count_nonzero(text == ord(dialect.quote)) % 2:
                last = pc.count_substring(lines[-_LINES_A_CELL:], dialect.quote).to_numpy()
                opening = np.flatnonzero(last % 2)
                end -= len(last) - int(opening[-1]) if len(opening) else 0
            if end:
                yield lines[:end], number
            rest, number = lines[end:], number + end
        if len(rest):
            yield rest, number
