"""Working out a table's delimiter, its header, and which column is which."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median_low

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.inference import words
from kgalign.io.schema import Dialect, Layout, TableChoices
from kgalign.io.tables import Preview, Table, TextTable
from kgalign.io.tables.blocks import DELIMITERS
from kgalign.io.tables.table import FILLER

_ROWS_ABOVE = 2
"""How many titles or notes above a header may look like rows of the table."""
_TELLING_COLUMNS = 50
"""So many columns are enough to tell a header from data."""
_CHANCE_OF_DATA = 0.05
"""A first row in unknown words is a header if data would so seldom be as unlike the rest."""


@dataclass(frozen=True)
class Columns:
    """What a kind of table holds: for each column, the header words that name it, best first."""

    rows_are: str
    required: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)
    may_be_empty: tuple[str, ...] = ()
    arrange: Callable[[Sequence[str]], Sequence[str] | None] | None = None
    """Names the columns of a typical row that has more than the required ones and no header."""

    def found(self, header: Sequence[str]) -> dict[str, int]:
        """Where each column is that this row names."""
        stems = list(map(words.stem, header))
        found: dict[str, int] = {}
        for role, names in (self.required | self.optional).items():
            places = [stems.index(name) for name in names.split() if name in stems]
            if free := [place for place in places if place not in found.values()]:
                found[role] = free[0]
        return found

    def named(self, header: Sequence[str]) -> dict[str, int] | None:
        """Where each column is, if this row names all the required ones."""
        found = self.found(header)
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


def fit(table: Table, columns: Columns, dialect: Dialect | None) -> tuple[Layout, dict[str, int]]:
    """Where a table has these columns. Where a benchmark fixes the `dialect`, it is not guessed."""
    dialect = dialect or choose_dialect(table, columns, {})
    preview, required = checked_preview(table, dialect), len(columns.required)
    if found := find_header(table, preview, columns):
        return with_header(dialect, preview, found[0]), found[1]
    line, typical = preview.typical()
    if isinstance(table, TextTable):
        typical = typical[: max(filled_width(typical), required)]
    elif 0 < len(typical) < required:
        raise columns.mismatch(preview.rows.get(0, typical), table.name)
    places = columns.unnamed(typical, f"{table.name}:{line}")
    if table.has_header and typical:
        return with_header(dialect, preview, 0), places
    return without_header(dialect, max(len(typical), required)), places


def checked_preview(table: Table, dialect: Dialect) -> Preview:
    preview = table.preview(dialect)
    for line, row in preview.rows.items():
        limits.check_count(f"{table.name}:{line}", len(row), limits.COLUMNS, "columns")
    return preview


def with_header(dialect: Dialect, preview: Preview, line: int) -> Layout:
    return Layout(dialect, line, distinct_names(preview.rows[line]))


def without_header(dialect: Dialect, width: int) -> Layout:
    return Layout(dialect, None, distinct_names([""] * width))


def headerless(table: Table, dialect: Dialect) -> Layout:
    """The layout of a graph's table that has no header."""
    preview = table.preview(dialect)
    width = len(preview.typical()[1])
    # Filler after three cells ends a triple. In a wider table, the last cells may just be empty.
    is_triple = isinstance(table, TextTable) and usual_width(preview) <= 3
    return without_header(dialect, min(width, 3) if is_triple else width)


def distinct_names(header: Sequence[str]) -> tuple[str, ...]:
    """`column 3` for a column with no name, and `phone (2)` for the second of one name."""
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for place, cell in enumerate(header, start=1):
        name = base = cell or f"column {place}"
        while name in names:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        names[name] = None
    return tuple(names)


def filled_width(row: Sequence[str]) -> int:
    """How many cells a row has before any filler at its end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1] not in FILLER), 0)


def usual_width(preview: Preview) -> int:
    return median_low(map(filled_width, preview.rows.values())) if preview.rows else 0


def find_header(
    table: Table, preview: Preview, columns: Columns
) -> tuple[int, dict[str, int]] | None:
    """The line of a header that names the columns, and their places."""
    full_rows = 0
    for line, row in preview.rows.items():
        if table.has_header is not None and line:
            break
        # Below a row that could be data, single letters or just two of the words are not enough.
        places = columns.named(row)
        is_clear = places and places.keys() >= columns.required.keys() and max(map(len, row)) > 1
        if places and (is_clear or not full_rows):
            return line, places
        full_rows += sum(map(bool, row)) >= len(columns.required)
        if full_rows > _ROWS_ABOVE:
            break
    return None


def top_line(preview: Preview) -> int:
    """The line where the table starts, below any titles, which have fewer cells."""
    rows, usual = preview.rows, usual_width(preview)
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    fewest = max(median_low(filled.values()) // 2 + 1, min(usual, 2))
    full = [line for line in rows if filled[line] >= fewest and filled_width(rows[line]) >= usual]
    # A title or a note with commas in it may have as many. The header then has the better words.
    headers = [line for line in full[: _ROWS_ABOVE + 1] if is_header(preview, line)]
    best = max(headers, key=lambda line: sum(map(words.is_header_word, rows[line])), default=None)
    if best is None or not _has_header_words(rows[best]):
        return next(iter(full or rows))
    is_data_above = any(_is_like_data(preview, line, best) for line in full if line < best)
    return full[0] if is_data_above else best


def _has_header_words(row: Sequence[str]) -> bool:
    return any(map(words.is_header_word, row))


def _columns_below(preview: Preview, line: int) -> list[list[str]]:
    top = preview.rows[line]
    width = min(len(top), _TELLING_COLUMNS)
    rows = [row for row in preview.below(line) if row != top]  # Joined files repeat the header.
    return [[row[n] for row in rows if n < len(row) and row[n]] for n in range(width)]


def _is_like_data(preview: Preview, line: int, header: int) -> bool:
    """Whether a row has a cell that recurs in the same column, below `header`."""
    columns = _columns_below(preview, header)
    return any(cell in column for cell, column in zip(preview.rows[line], columns, strict=False))


def is_header(preview: Preview, line: int) -> bool:
    """Whether a row is clearly a header of a table with a column for each attribute."""
    top, chance = preview.rows[line], []
    recurring = known = 0
    for cell, column in zip(top, _columns_below(preview, line), strict=False):
        counts = Counter(column)
        recurring += cell in counts
        known += cell not in counts and words.is_header_word(cell)
        # Good and Turing's estimate of the chance of a new value, and the chance of its shape.
        new = sum(count == 1 for count in counts.values())
        alike = sum(_has_digit(other) == _has_digit(cell) for other in column)
        chance.append((min(new, alike) + 1) / (len(column) + 1) if cell else 1)
    if known > min(recurring, 1):
        return True
    return not recurring and math.prod(chance) < _CHANCE_OF_DATA


def _has_digit(cell: str) -> bool:
    return re.search(r"\d", cell) is not None


def choose_dialect(table: Table, columns: Columns, choices: TableChoices) -> Dialect:
    given = Dialect(
        choices.get("delimiter", "\t"), choices.get("quote", '"'), choices.get("encoding", "utf-8")
    )
    if not isinstance(table, TextTable):
        return given
    _, lines = table.first_lines(given.encoding)
    if "delimiter" in choices:
        return given if len(given.delimiter) == 1 else replace(given, quote="")

    def merit(dialect: Dialect) -> tuple[float, ...]:
        preview = table.preview(dialect)
        widths = [len(row) for row in preview.rows.values()]
        splits_most = 2 * sum(width > 1 for width in widths) >= len(widths) > 0
        evenness = max(Counter(widths).values()) / len(widths) if splits_most else 0
        is_rare = dialect.delimiter in ("@@@", "@@@@", "\t")  # These are never punctuation.
        is_wide = splits_most and widths[0] >= len(columns.required)
        # Prose may have a header's words in it, and has spaces.
        is_prose = dialect.delimiter == " " and evenness <= 0.5
        return (
            not is_prose and find_header(table, preview, columns) is not None,
            evenness == 1 and (is_rare or (is_wide and dialect.delimiter != " ")),
            evenness == 1 and _has_header_words(preview.below(None)[0]),
            splits_most and is_rare,
            evenness == 1 and is_wide,
            splits_most and dialect.delimiter != " ",
            evenness,
        )

    # Some @@@ files have a fourth @. Ties go to the earlier delimiter.
    ats = "@@@@" if lines and all("@@@@" in line for line in lines if line.strip()) else "@@@"
    others = (replace(given, delimiter=delimiter) for delimiter in list(DELIMITERS)[1:])
    best = max([replace(given, delimiter=ats, quote=""), *others], key=merit)
    if _is_one_column(table.preview(best)):
        return given
    return best if any(merit(best)) else given


def _is_one_column(preview: Preview) -> bool:
    """Whether there is one name on top, and no header under it: the cells just have spaces."""
    lines = list(preview.rows)[: _ROWS_ABOVE + 2]
    if not lines or not words.is_header_word(" ".join(top := preview.rows[lines[0]])):
        return False
    is_name = len(top) == 1 or words.squeezed("".join(top)) in words.WHOLE_NAMES
    return is_name and not any(_has_header_words(preview.rows[line]) for line in lines[1:])
