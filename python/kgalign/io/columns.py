"""Working out a table's delimiter, its header, and which column is which."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.delimited import COMMENT, DELIMITERS, FILLER, Dialect, RowReader, line_blocks

_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 1 << 20
_DIRECTIVE = re.compile(r"\s*$|@prefix\s|\"?sep=.\"?\s*$")
RELATION_WORDS = ("relation", "predicate", "property", "attribute")
SERIAL = re.compile(r"\d|://")


@dataclass(frozen=True)
class Columns:
    """What a kind of table holds: for each column, the header words that name it, best first."""

    rows_are: str
    required: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)
    may_be_empty: tuple[str, ...] = ()
    arrange: Callable[[Sequence[str]], Sequence[str] | None] | None = None
    """Names the columns of a typical row that has more than the required ones and no header."""
    guess_header: bool = False
    """Also take a first row of unknown words as a header, if the rows below look unlike it."""

    def named(self, header: Sequence[str]) -> dict[str, int] | None:
        """Where each column is, if this row names all the required ones."""
        words = [re.sub(r"[\W_]", "", name.lower()) for name in header]
        words = [re.sub(r"(?<=...)(id|uri|iri)$", "", word) for word in words]
        found: dict[str, int] = {}
        for role, names in (self.required | self.optional).items():
            places = [words.index(name) for name in names.split() if name in words]
            if free := [place for place in places if place not in found.values()]:
                found[role] = free[0]
        return found if found.keys() >= self.required.keys() else None

    def unnamed(self, row: Sequence[str], where: str) -> dict[str, int]:
        """Where each column is, in a table with no header that we know."""
        roles: Sequence[str] | None = list(self.required)
        if len(row) > len(self.required):
            roles = self.arrange(row) if self.arrange else None
        if roles is None:
            raise self.mismatch(row, where)
        return {role: place for place, role in enumerate(roles)}

    def mismatch(self, row: Sequence[str], where: str) -> InputError:
        header = ", ".join(names.split()[0] for names in self.required.values())
        return InputError(
            f"{where}: {self.rows_are} need {len(self.required)} columns, but there are "
            f"{len(row)}: {', '.join(row)[:120]!r}. A header that names them ({header}) "
            "lets them come in any order, among others."
        )


@dataclass(frozen=True)
class TextLayout:
    reader: RowReader
    places: dict[str, int]
    above: list[str]
    """The lines before the header, or before the data: titles, comments and directives."""
    header: list[str] | None
    named: bool
    """Whether the header says which column is which."""
    first: list[str] = field(default_factory=list)
    """The first row, if it was taken as data."""


def sniff(path: Path, columns: Columns, dialect: Dialect | None = None) -> TextLayout:
    """Look at a text file's first rows. Where a layout fixes the `dialect`, nothing is guessed."""
    above, sample = _first_lines(path)
    guessing = dialect is None
    dialect = dialect or _choose_dialect(sample, columns)
    rows = _rows(sample, dialect)
    required = len(columns.required)
    for start, row in rows.items():
        limits.check_count(f"{path}:{len(above) + start + 1}", len(row), limits.COLUMNS, "columns")

    if found := _find_header(rows, columns):
        start, places = found
        header = rows[start]
        fewest = 1 + max(places[role] for role in columns.required)
        reader = RowReader(path, dialect, len(header), fewest, len(header))
        return TextLayout(reader, places, above + sample[:start], header, named=True)

    start, typical = _typical(rows) or (0, [""] * required)
    filled = list(typical)
    while len(filled) > required and filled[-1] in FILLER:
        filled.pop()
    places = columns.unnamed(filled, f"{path}:{len(above) + start + 1}")
    width, most = max(len(typical), required), max(len(filled), required)
    reader = RowReader(path, dialect, width, len(places), most)
    if guessing and columns.guess_header:
        full = (start for start, row in rows.items() if sum(map(bool, row)) > 1)
        start = next(full, len(sample))
        below = [row for line, row in rows.items() if line > start]
        if below and _is_header(rows[start], below):
            return TextLayout(reader, places, above + sample[:start], rows[start], named=False)
        return TextLayout(reader, places, above, None, named=False, first=rows.get(start, []))
    return TextLayout(reader, places, above, None, named=False)


def _first_lines(path: Path) -> tuple[list[str], list[str]]:
    """The preamble, and a sample of the lines after it."""
    above: list[str] = []
    sample: list[str] = []
    room = _SAMPLE_CHARACTERS
    for line in (line.as_py() for block in line_blocks(path) for line in block):
        if not sample and is_preamble(line):
            above.append(line)
            limits.check_count(path, len(above), limits.LINES_ABOVE, "lines above the table")
            continue
        sample.append(line)
        room -= len(line)
        if len(sample) == _SAMPLE_ROWS or room < 0:
            break
    return above, sample


def is_preamble(line: str) -> bool:
    """Whether a line is blank, a comment, or a directive such as Excel's `sep=;`."""
    return bool(COMMENT.match(line) or _DIRECTIVE.match(line))


def _rows(lines: list[str], dialect: Dialect) -> dict[int, list[str]]:
    """The rows that hold anything, by the line that they start on."""
    rows, start = {}, 0
    while start < len(lines):
        row, span = dialect.record(lines[start:]) if dialect.quoted else (None, 1)
        if row is None:
            row, span = dialect.split(lines[start]), 1
        if any(row):
            rows[start] = row
        start += span
    return rows


def _typical(rows: dict[int, list[str]]) -> tuple[int, list[str]] | None:
    """The last row of the commonest width. (The first may be a header.)"""
    widths = Counter(map(len, rows.values()))
    return max(reversed(rows.items()), key=lambda item: widths[len(item[1])], default=None)


def _find_header(rows: dict[int, list[str]], columns: Columns) -> tuple[int, dict[str, int]] | None:
    """Titles and notes may stand above a header, but no more than two rows that could be data."""
    full_rows = 0
    for start, row in rows.items():
        if (places := columns.named(row)) and not (full_rows and max(map(len, row)) == 1):
            return start, places
        full_rows += sum(map(bool, row)) >= len(columns.required)
        if full_rows > 2:
            break
    return None


def _choose_dialect(lines: list[str], columns: Columns) -> Dialect:
    def merit(dialect: Dialect) -> tuple[bool, ...]:
        rows = _rows(lines, dialect)
        widths = [len(row) for row in rows.values()]
        splits_most = 2 * sum(width > 1 for width in widths) >= len(widths) > 0
        return (
            _find_header(rows, columns) is not None,
            splits_most and dialect.delimiter in ("@@@", "\t"),  # These are never punctuation.
            splits_most and len(set(widths)) == 1 and widths[0] >= len(columns.required),
            splits_most,
        )

    # Some @@@ files have a fourth @. Ties go to the earlier delimiter.
    ats = "@@@@" if lines and all("@@@@" in line for line in lines if line.strip()) else "@@@"
    dialects = [Dialect(ats, quoted=False), *map(Dialect, list(DELIMITERS)[1:])]
    best = max(dialects, key=merit)
    return best if any(merit(best)) else Dialect("\t")


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    """Whether `first` is a header of triples, though we don't know all of its words."""
    if first == ["0", "1", "2"]:  # What pandas calls unnamed columns.
        return not any(row[1].isdigit() for row in below if len(row) > 1)
    words = set(first)
    if any(cell in words for row in below for cell in row if cell):
        return False
    plain_words = not any(map(SERIAL.search, first))
    above_serials = all(SERIAL.search(row[0]) for row in below)
    return (plain_words and above_serials) or first[1].lower() in RELATION_WORDS
